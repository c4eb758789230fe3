//! Stock slots and customers: items of plain numbers that are added to without being read.
//!
//! Adding is not safe to repeat, so it is only ever done beside a record whose condition is.

use aws_sdk_dynamodb::types::{Update, builders::UpdateBuilder};
use paidonce_domain::{
    Counts, Sku,
    stock::{Slot, SlotWrite},
    view::CustomerView,
};

use crate::{
    Customer, Key, StoreError, Unit,
    attribute::FORMAT,
    record::{number, read_number, require_format},
};

const WRITES: &str = "writes";
const POINTS: &str = "points";
const BALANCE: &str = "balance_";

/// An update being put together. Each counter `x` is `#x` in expressions and its change is `:x`.
struct Addition {
    update: UpdateBuilder,
    terms: Vec<String>,
    conditions: Vec<String>,
}

impl Addition {
    fn to(key: &Key) -> Self {
        let update = Update::builder().set_key(Some(key.to_item()));
        Self { update, terms: Vec::new(), conditions: Vec::new() }
    }

    fn add(mut self, name: &str, change: impl Into<i128>) -> Self {
        let change = change.into();
        if change != 0 {
            self.terms.push(format!("#{name} :{name}"));
            self.update = (self.update.expression_attribute_names(format!("#{name}"), name))
                .expression_attribute_values(format!(":{name}"), number(change));
        }
        self
    }

    /// Requires `#name comparison bound` beforehand. A counter that was never written is zero.
    fn require(mut self, name: &str, comparison: &str, bound: i128, zero_passes: bool) -> Self {
        let test = format!("#{name} {comparison} :{name}_bound");
        let unwritten = format!("(attribute_not_exists(#{name}) OR {test})");
        self.conditions.push(if zero_passes { unwritten } else { test });
        self.update =
            self.update.expression_attribute_values(format!(":{name}_bound"), number(bound));
        self
    }
}

impl Unit<'_> {
    fn push_addition(&mut self, addition: Addition) {
        let Addition { update, terms, conditions } = addition;
        if terms.is_empty() {
            return;
        }
        let update = (update.table_name(&self.table.name))
            .update_expression(format!("SET {FORMAT} = :format ADD {}", terms.join(", ")))
            .expression_attribute_values(":format", number(crate::FORMAT))
            .set_condition_expression((!conditions.is_empty()).then(|| conditions.join(" AND ")));
        self.updates.push(update.build().expect("it has a table, a key and an expression"));
    }

    /// A slot that was loaded.
    pub fn slot(&self, sku: &Sku, slot: u16) -> Result<Slot, StoreError> {
        let Some(item) = self.item(&Key::slot(sku, slot)) else { return Ok(Slot::default()) };
        require_format(item)?;
        serde_dynamo::from_item(item.clone()).map_err(StoreError::broken)
    }

    /// Adds to a slot.
    pub fn add_to_slot(&mut self, write: &SlotWrite) {
        let Slot { used, lent, removed, sold, writes } = write.add;
        let addition = Addition::to(&Key::slot(&write.sku, write.slot));
        let addition = addition
            .add("used", used)
            .add("lent", lent)
            .add("removed", removed)
            .add("sold", sold)
            .add(WRITES, writes);
        self.push_addition(match write.used_max {
            Some(max) => addition.require("used", "<=", max.into(), max >= 0),
            None => addition,
        });
    }

    /// A customer that was loaded.
    pub fn customer(&self, id: &Customer) -> Result<CustomerView, StoreError> {
        let Some(item) = self.item(&Key::customer(id)) else { return Ok(CustomerView::default()) };
        require_format(item)?;
        let balance = |name: &String| {
            Some((name.strip_prefix(BALANCE)?.parse().ok()?, read_number(item, name)?))
        };
        let points = read_number(item, POINTS).unwrap_or(0);
        Ok(CustomerView { points, balances: item.keys().filter_map(balance).collect() })
    }

    /// The same, as the audit counts it.
    pub fn customer_counts(&self, id: &Customer) -> Result<Counts, StoreError> {
        let CustomerView { points, mut balances } = self.customer(id)?;
        balances.retain(|_, balance| *balance != 0);
        let writes = self.item(&Key::customer(id)).and_then(|item| read_number(item, WRITES));
        Ok(Counts { writes: writes.unwrap_or(0), points, balances, ..Counts::default() })
    }

    /// Adds to a customer's points and balances. Unless `may_overdraw`, none may go below zero.
    pub fn add_to_customer(&mut self, id: &Customer, counts: &Counts, may_overdraw: bool) {
        let balances = counts
            .balances
            .iter()
            .map(|(currency, change)| (format!("{BALANCE}{currency}"), *change));
        let mut addition = Addition::to(&Key::customer(id)).add(WRITES, counts.writes);
        for (name, change) in balances.chain([(POINTS.into(), counts.points)]) {
            addition = addition.add(&name, change);
            if change < 0 && !may_overdraw {
                addition = addition.require(&name, ">=", -change, false);
            }
        }
        self.push_addition(addition);
    }
}

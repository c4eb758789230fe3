//! Customers' points and balances, and the record that makes an adjustment happen once.

use paidonce_domain::{
    AdjustmentId, Counts, CustomerAdjustment, CustomerId, Refusal, view::CustomerView,
};
use paidonce_store::{Adjustment, Customer, Key, Record};

use crate::{Engine, Error, Put, transact::Try};

impl Try<'_> {
    /// Writes an adjustment's record, which must have been loaded, unless it is there already.
    pub fn record_once<Of, Change: PartialEq>(
        &mut self,
        new: &Adjustment<Of, Change>,
    ) -> Result<Put, Error>
    where
        Adjustment<Of, Change>: Record,
    {
        match self.unit.get::<Adjustment<Of, Change>>(&new.key())? {
            Some(old) if old.change == new.change => Ok(Put::Repeated),
            Some(_) => Err(Refusal::Differs(format!("adjustment {}", new.id)).into()),
            None => {
                self.unit.put(new);
                Ok(Put::Created)
            }
        }
    }
}

fn require_enough(held: i128, change: i64, what: &str) -> Result<(), Refusal> {
    if change < 0 && held < -i128::from(change) {
        return Err(Refusal::NotAllowed(format!(
            "cannot spend {} {what}; there are {held}",
            -change
        )));
    }
    Ok(())
}

impl Engine {
    /// What a customer holds; nothing, if never seen.
    pub async fn customer(&self, id: &CustomerId) -> Result<CustomerView, Error> {
        let id = &Customer { mode: self.config.policy.mode, id: id.clone() };
        Ok(self.load(vec![Key::customer(id)]).await?.customer(id)?)
    }

    /// Grants or spends points and balance, all or nothing, and never overdraws.
    pub async fn adjust_customer(
        &self,
        customer: &CustomerId,
        id: &AdjustmentId,
        change: &CustomerAdjustment,
        by: &str,
    ) -> Result<Put, Error> {
        change.check()?;
        let customer = &Customer { mode: self.config.policy.mode, id: customer.clone() };
        self.transact(|mut tried| async move {
            tried
                .unit
                .load(vec![Key::customer_adjustment(customer, id), Key::customer(customer)])
                .await?;
            let (of, id, by) = (customer.clone(), id.clone(), by.into());
            let put = tried.record_once(&Adjustment {
                of,
                id,
                change: change.clone(),
                by,
                at: tried.now,
            })?;
            if put == Put::Created {
                let held = tried.unit.customer(customer)?;
                require_enough(held.points, change.points, "points")?;
                for (currency, change) in &change.balances {
                    let balance = held.balances.get(currency).copied().unwrap_or(0);
                    require_enough(balance, *change, &format!("minor units of {currency}"))?;
                }
                tried.unit.add_to_customer(
                    customer,
                    &Counts::of_credit(change.points, &change.balances),
                    false,
                );
            }
            Ok((tried, put))
        })
        .await
    }
}

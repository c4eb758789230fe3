//! The allowance of calls to a channel, which all functions share.
//!
//! An account has one item for each half minute, with a counter for each second. They are plain
//! updates, which queue where transactions would conflict.

use aws_sdk_dynamodb::{
    operation::update_item::{UpdateItemError, builders::UpdateItemFluentBuilder},
    types::ReturnValuesOnConditionCheckFailure,
};
use jiff::Timestamp;
use paidonce_domain::AccountName;

use crate::{
    Key, StoreError, Table,
    attribute::{EXPIRES, FORMAT},
    record::number,
};

const PERIOD_SECONDS: i64 = 30;
const KEPT_SECONDS: i64 = 3600;
const RESTING: &str = "resting";

/// The answer to a wish to make a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It is counted, and may be made.
    Granted,
    /// This second has had its calls.
    Spent,
    /// The channel is being left alone.
    Resting,
}

impl Table {
    fn update_period(
        &self,
        account: &AccountName,
        second: i64,
        action: &str,
    ) -> UpdateItemFluentBuilder {
        (self.client.update_item().table_name(&self.name))
            .set_key(Some(Key::pace(account, second / PERIOD_SECONDS).to_item()))
            .update_expression(format!(
                "SET {FORMAT} = :format, {EXPIRES} = :expires ADD {action} :one"
            ))
            .expression_attribute_values(":format", number(crate::FORMAT))
            .expression_attribute_values(":expires", number(second + KEPT_SECONDS))
            .expression_attribute_values(":one", number(1))
    }

    /// Counts a call, unless `calls_max` were made in this second. Only a call that `heeds_rest`
    /// is refused for that too.
    pub async fn take_turn(
        &self,
        account: &AccountName,
        now: Timestamp,
        calls_max: u32,
        heeds_rest: bool,
    ) -> Result<Turn, StoreError> {
        let counter = format!("s{}", now.as_second() % PERIOD_SECONDS);
        let rest = if heeds_rest {
            format!(" AND attribute_not_exists({RESTING})")
        } else {
            String::new()
        };
        let request = (self.update_period(account, now.as_second(), &counter))
            .condition_expression(format!("NOT {counter} >= :max{rest}"))
            .expression_attribute_values(":max", number(calls_max))
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let Err(error) = Box::pin(request.send()).await else { return Ok(Turn::Granted) };
        match error.as_service_error() {
            Some(UpdateItemError::ConditionalCheckFailedException(failure)) => {
                let is_resting =
                    heeds_rest && failure.item().is_some_and(|it| it.contains_key(RESTING));
                Ok(if is_resting { Turn::Resting } else { Turn::Spent })
            }
            _ => Err(StoreError::of(&error)),
        }
    }

    /// Has the account's channel left alone for the rest of this half minute and all of the next.
    pub async fn rest(&self, account: &AccountName, now: Timestamp) -> Result<(), StoreError> {
        for second in [now.as_second(), now.as_second() + PERIOD_SECONDS] {
            let request = self.update_period(account, second, RESTING);
            Box::pin(request.send()).await.map_err(|error| StoreError::of(&error))?;
        }
        Ok(())
    }
}

//! Cases: things that a person must decide, each saying what happened and what can be done.

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

use crate::{
    AccountName, BillRow, CaseId, EndpointName, Money, NoticeKey, OrderId, PaymentId, RefundId,
    Refusal, is_default, limits::clip, word,
};

/// What a case is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaseKind {
    /// A payment differs from its order in amount or currency.
    Mismatch,
    /// A payment came for a closed order.
    Late,
    /// A payment came for an order that another one paid.
    Duplicate,
    /// A payment names no order that is registered.
    UnknownOrder,
    /// A refund or dispute is of a payment that is not booked.
    UnknownPayment,
    /// A genuine notice cannot be booked.
    Unreadable,
    /// Applying a notice keeps failing.
    NoticeFailing,
    /// A channel has held a payment undecided for two weeks.
    Undecided,
    /// A refund failed, so its money is still owed.
    RefundFailed,
    /// A refund is neither succeeding nor failing.
    RefundStuck,
    /// A stuck refund that a person had settled in another way has now succeeded.
    RefundRevived,
    /// A payment is contested.
    Dispute,
    /// One of the shop's endpoints is not taking events.
    EndpointFailing,
    /// A channel's answers to one account cannot be used.
    AccountFailing,
    /// A bill shows money that the books lack, and no query confirms it.
    Unconfirmed,
    /// A bill has another amount than the books.
    AmountDiffers,
    /// A bill has the same money twice.
    Doubled,
    /// The books have money that the bill lacks.
    Unbilled,
    /// A bill has too many differences for each to be a case.
    BillDiffers,
    /// An account's bills cannot be fetched.
    BillFailing,
    /// The audit found stored data that does not add up.
    Damage,
}

/// What a person can do about a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Send the money back through the channel.
    Refund,
    /// Let the payment pay the order.
    Accept,
    /// Try again, after the cause was mended.
    Retry,
    /// Record that the money went back some other way.
    RefundedElsewhere,
    /// Do nothing.
    Dismiss,
}

impl CaseKind {
    /// The actions that make sense for it.
    pub fn actions(self) -> &'static [Action] {
        use Action::{Accept, Dismiss, Refund, RefundedElsewhere, Retry};
        match self {
            Self::Mismatch | Self::Late | Self::Duplicate => {
                &[Refund, Accept, RefundedElsewhere, Dismiss]
            }
            Self::UnknownOrder => &[Retry, Refund, RefundedElsewhere, Dismiss],
            Self::RefundFailed => &[Refund, RefundedElsewhere, Dismiss],
            Self::RefundStuck => &[Retry, RefundedElsewhere, Dismiss],
            Self::UnknownPayment
            | Self::Unreadable
            | Self::NoticeFailing
            | Self::Undecided
            | Self::BillDiffers
            | Self::EndpointFailing => &[Retry, Dismiss],
            Self::Unconfirmed => &[Retry, Accept, Dismiss],
            Self::RefundRevived
            | Self::Dispute
            | Self::AccountFailing
            | Self::AmountDiffers
            | Self::Doubled
            | Self::Unbilled
            | Self::BillFailing
            | Self::Damage => &[Dismiss],
        }
    }

    /// Whether a case of this kind stands alone, even if it names an order.
    pub fn stands_alone(self) -> bool {
        matches!(
            self,
            Self::Unconfirmed | Self::AmountDiffers | Self::Doubled | Self::Unbilled | Self::Damage
        )
    }

    /// Refuses an action that does not fit this kind of case.
    pub fn allow(self, action: Action) -> Result<(), Refusal> {
        let actions = self.actions();
        if actions.contains(&action) {
            return Ok(());
        }
        let offered: Vec<String> = actions.iter().map(word).collect();
        let (kind, action, offered) = (word(self), word(action), offered.join(", "));
        Err(Refusal::NotAllowed(format!("a case of kind {kind} takes {offered}, not {action}")))
    }

    /// What to do, for the person who reads the case.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Mismatch => "Refund the payment, or accept it as paying the order.",
            Self::Late => "Refund the payment, or accept it to reopen the order if stock is left.",
            Self::Duplicate => "Refund this payment; the order stays paid by the other one.",
            Self::UnknownOrder => {
                "Register the order or its attempt, then retry if a day has passed. Otherwise \
                 refund the payment, or dismiss it if it belongs to another system."
            }
            Self::UnknownPayment => {
                "Sync or import the order that the payment paid, then retry. Dismiss it if the \
                 payment belongs to another system."
            }
            Self::Unreadable | Self::NoticeFailing => "Mend the cause, then retry.",
            Self::Undecided => {
                "Capture or cancel the payment at the channel, then retry. Dismiss it to let the \
                 order expire."
            }
            Self::RefundFailed => {
                "The buyer is owed this money, unless a later refund has replaced it. Mend the \
                 cause and refund again, or choose refunded_elsewhere if it has gone back."
            }
            Self::RefundStuck => {
                "Look the refund up in the channel's dashboard. Its amount stays set aside, and \
                 the case ends by itself when the channel gives a result."
            }
            Self::RefundRevived => {
                "If the buyer was also paid in another way, they have this money twice. Ask for \
                 it back, then dismiss this."
            }
            Self::Dispute => "Answer the dispute in the channel's dashboard, then dismiss this.",
            Self::Unconfirmed => {
                "Look the money up in the channel's dashboard. Retry to ask the channel again, or \
                 accept to book it as the bill says."
            }
            Self::AmountDiffers | Self::Doubled => {
                "Look the money up in the channel's dashboard, take it up with the channel if its \
                 bill is wrong, then dismiss this. The books are unchanged."
            }
            Self::Unbilled => {
                "Look the money up in the channel's dashboard, and hold the order back until it \
                 shows there. The case ends by itself if a later bill has it."
            }
            Self::BillDiffers => {
                "Read the report's findings. If other systems share the account, set order_prefix. \
                 Retry to reconcile the bill again, which gives the next differences their cases."
            }
            Self::BillFailing => {
                "Give the account's credentials access to bills, or import them by hand and set \
                 fetch_bills = false. Then dismiss this. Fetching is retried."
            }
            Self::Damage => {
                "Find what wrote to the table besides paidonce, and restore the item from a backup. \
                 Then run `paidonce audit`, and dismiss this."
            }
            Self::EndpointFailing => "Mend the endpoint, then retry to send all that it missed.",
            Self::AccountFailing => {
                "Check the account's keys and api_url, then dismiss this. The calls are retried."
            }
        }
    }
}

/// How a case ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Resolution {
    /// What a person chose. A case that ended by itself has none.
    pub action: Option<Action>,
    /// The name of the API key that was used, or `paidonce`.
    pub by: String,
    /// Why.
    pub note: String,
    /// When.
    pub at: Timestamp,
}

/// Something a person must decide. It is written together with the order or notice that owns it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// Derived from its subject, so that trying twice opens one case.
    pub id: CaseId,
    /// What it is about.
    pub kind: CaseKind,
    /// What happened.
    pub detail: String,
    /// When it was opened.
    pub opened_at: Timestamp,
    /// The order, or the order that the notice names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order_id: Option<OrderId>,
    /// The notice that owns it, if its order does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notice: Option<NoticeKey>,
    /// The account concerned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub account: Option<AccountName>,
    /// The payment concerned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub payment_id: Option<PaymentId>,
    /// The refund concerned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refund_id: Option<RefundId>,
    /// The endpoint concerned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoint: Option<EndpointName>,
    /// The money at stake.
    #[serde(default, skip_serializing_if = "is_default")]
    pub money: Option<Money>,
    /// The day of the bill that it is about as a whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub day: Option<Date>,
    /// The row of a bill that it is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub row: Option<Box<BillRow>>,
    /// How it ended, once it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolution: Option<Resolution>,
}

impl Case {
    /// An open case that is about nothing in particular yet.
    pub fn new(id: CaseId, kind: CaseKind, detail: &str, now: Timestamp) -> Self {
        Self {
            id,
            kind,
            detail: clip(detail),
            opened_at: now,
            order_id: None,
            notice: None,
            account: None,
            payment_id: None,
            refund_id: None,
            endpoint: None,
            money: None,
            day: None,
            row: None,
            resolution: None,
        }
    }

    /// The id of an endpoint's case.
    pub fn id_for_endpoint(endpoint: &EndpointName) -> CaseId {
        CaseId::derived("case_", &["endpoint", endpoint.as_str()])
    }

    /// The one case for all deliveries that an endpoint fails to take.
    pub fn for_endpoint(endpoint: &EndpointName, error: &str, now: Timestamp) -> Self {
        let detail = format!("endpoint {endpoint} is not taking events: {error}");
        let case =
            Self::new(Self::id_for_endpoint(endpoint), CaseKind::EndpointFailing, &detail, now);
        Self { endpoint: Some(endpoint.clone()), ..case }
    }

    /// The one case for all queries and closes that fail on an account.
    pub fn for_account(account: &AccountName, error: &str, now: Timestamp) -> Self {
        let id = CaseId::derived("case_", &["account", account.as_str()]);
        let detail = format!("calls through account {account} keep failing: {error}");
        let case = Self::new(id, CaseKind::AccountFailing, &detail, now);
        Self { account: Some(account.clone()), ..case }
    }

    /// Whether it still needs a person.
    pub fn is_open(&self) -> bool {
        self.resolution.is_none()
    }

    /// Ends it because its cause has gone.
    pub fn end(&mut self, note: &str, now: Timestamp) {
        let (by, note) = ("paidonce".into(), note.into());
        self.resolution = Some(Resolution { action: None, by, note, at: now });
    }
}

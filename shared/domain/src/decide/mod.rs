//! The deciding function: from an order's books and one input to one all-or-nothing [`Change`].
//!
//! Every input is safe to repeat. The rules only edit a [`Draft`]; whatever follows from the books
//! (points, balance, the `refunded` status, cases whose cause has gone) is derived once, when the
//! draft is finished. That is why facts give the same books in whatever order they come.

mod calls;
mod cases;
mod orders;
mod payments;
mod refunds;

use jiff::Timestamp;

pub use self::{calls::BACKLOG_GAP, cases::stand_in, orders::register};
use crate::{
    AttemptRequest, Books, Call, CallOutcome, Case, CaseId, Credit, Decision, Delivery, Event,
    EventType, Line, LinkKey, Move, Notice, OrderOrigin, OrderPatch, Policy, RefundId,
    RefundRequest, Refusal,
    audit::is_alike,
    stock::Movement,
    view::{EventBody, EventData, RefundView},
    word,
};

/// Something that can happen to a registered order.
#[derive(Debug, Clone, Copy)]
pub enum Input<'a> {
    /// A channel told facts.
    Notice(&'a Notice),
    /// The shop registers an attempt.
    Attempt(&'a AttemptRequest),
    /// The shop changes the amount or the expiry.
    Patch(&'a OrderPatch),
    /// The shop closes the order.
    Close,
    /// The shop ships it.
    Ship,
    /// The shop completes it.
    Complete,
    /// The holder of the named API key asks for a refund.
    Refund(&'a RefundId, &'a RefundRequest, &'a str),
    /// The holder of the named API key resolves one of its cases.
    Resolve(&'a CaseId, &'a Decision, &'a str),
    /// Time has passed: do what is due, and start the calls that are due.
    Tend,
    /// A call that [`Input::Tend`] started has ended.
    Called(&'a Call, &'a CallOutcome),
}

/// Everything that one input does. It is committed whole or not at all.
#[derive(Debug, Clone)]
pub struct Change {
    /// The books afterwards.
    pub books: Books,
    /// Whether they differ from before. If not, there is nothing to write.
    pub is_news: bool,
    /// The events to append.
    pub events: Vec<Event>,
    /// The cases that open or end.
    pub cases: Vec<Case>,
    /// What happens to stock, at most one entry to a SKU.
    pub stock: Vec<(Line, Movement)>,
    /// What to add to the customer.
    pub credit: Credit,
    /// The attempts and payments that become this order's, and must not be another's.
    pub links: Vec<LinkKey>,
    /// The calls to make now.
    pub calls: Vec<Call>,
    /// A case about the whole account, to open unless it is open.
    pub alert: Option<Case>,
    /// Whether the notice held more than fits in one transaction, and must be applied again.
    pub is_partial: bool,
}

/// Decides what `input` does to `books`.
pub fn decide(
    books: &Books,
    input: Input<'_>,
    policy: &Policy,
    now: Timestamp,
) -> Result<Change, Refusal> {
    let mut draft = Draft::new(books.clone(), policy, now);
    match input {
        Input::Notice(notice) => draft.apply_notice(notice)?,
        Input::Attempt(attempt) => draft.add_attempt(attempt)?,
        Input::Patch(patch) => draft.patch(patch)?,
        Input::Close => draft.close()?,
        Input::Ship => draft.ship()?,
        Input::Complete => draft.advance(Move::Complete).map(drop)?,
        Input::Refund(id, request, by) => draft.refund_for_shop(id, request, by)?,
        Input::Resolve(case, decision, by) => draft.resolve(case, decision, by)?,
        Input::Tend => draft.tend()?,
        Input::Called(call, outcome) => draft.end_call(call, outcome),
    }
    Ok(draft.finish(Some(books)))
}

/// What an event is about, besides its order.
#[derive(Debug, Clone)]
enum About {
    Order,
    Payment(usize),
    Refund(Box<RefundView>),
    Case(Box<Case>),
}

/// Books being edited, with all else that the edits call for.
struct Draft<'a> {
    books: Books,
    policy: &'a Policy,
    now: Timestamp,
    told: Vec<(EventType, About)>,
    stock: Vec<(Line, Movement)>,
    links: Vec<LinkKey>,
    calls: Vec<Call>,
    alert: Option<Case>,
    is_partial: bool,
}

impl<'a> Draft<'a> {
    fn new(books: Books, policy: &'a Policy, now: Timestamp) -> Self {
        Self {
            books,
            policy,
            now,
            told: Vec::new(),
            stock: Vec::new(),
            links: Vec::new(),
            calls: Vec::new(),
            alert: None,
            is_partial: false,
        }
    }

    fn tell(&mut self, kind: EventType, about: About) {
        self.told.push((kind, about));
    }

    /// Changes the status, as the state table allows. Returns false if the move was already made.
    fn advance(&mut self, step: Move) -> Result<bool, Refusal> {
        let status = self.books.order.status;
        if step.is_done_in(status) {
            return Ok(false);
        }
        self.books.order.status = status.after(step).ok_or_else(|| {
            Refusal::NotAllowed(format!("cannot {} an order that is {}", word(step), word(status)))
        })?;
        let paid_by = || self.books.applied().map_or(About::Order, About::Payment);
        let (kind, about) = match step {
            Move::Pay | Move::Accept => (EventType::OrderPaid, paid_by()),
            Move::Ship => (EventType::OrderShipped, About::Order),
            Move::Complete => (EventType::OrderCompleted, About::Order),
            Move::Close => (EventType::OrderClosed, About::Order),
            Move::Refund => (EventType::OrderRefunded, paid_by()),
        };
        self.tell(kind, about);
        if matches!(step, Move::Pay | Move::Accept | Move::Close) {
            self.end_polling();
        }
        Ok(true)
    }

    fn move_all_stock(&mut self, movement: Movement) {
        self.stock.extend(self.books.order.lines.iter().map(|line| (line.clone(), movement)));
    }

    /// Keeps test money and live money apart even if one table has seen both modes.
    fn require_own_mode(&self) -> Result<(), Refusal> {
        let (made_in, running_in) = (self.books.order.mode, self.policy.mode);
        if made_in == running_in {
            return Ok(());
        }
        let (made_in, running_in) = (word(made_in), word(running_in));
        Err(Refusal::Invalid(format!("the order was made in {made_in} mode, not {running_in}")))
    }

    fn finish(mut self, before: Option<&Books>) -> Change {
        self.derive_from_refunds();
        self.end_settled_cases();
        self.drop_finished_calls();
        let (had, has) = (before.map(Books::credit).unwrap_or_default(), self.books.credit());
        let cases = (self.told.iter())
            .filter_map(|(_, about)| match about {
                About::Case(case) => Some(Case::clone(case)),
                _ => None,
            })
            .collect();
        let credit = Credit { points: has.points - had.points, balance: has.balance - had.balance };
        let events = self.write_events(before, credit);
        Change {
            is_news: before != Some(&self.books),
            books: self.books,
            events,
            cases,
            stock: self.stock,
            credit,
            links: self.links,
            calls: self.calls,
            alert: self.alert,
            is_partial: self.is_partial,
        }
    }

    /// Numbers what was told, and gives the first event the journal's entry.
    fn write_events(&mut self, before: Option<&Books>, credit: Credit) -> Vec<Event> {
        // Registering writes no event. A stand-in order starts from nothing.
        let nothing = (self.books.order.origin == OrderOrigin::StandIn)
            .then(|| Books::new(self.books.order.clone()));
        let entry = before
            .or(nothing.as_ref())
            .and_then(|before| self.books.entry(before, &self.stock, credit, self.now));
        let shows_change = |before: &Books| !is_alike(&before.view(), &self.books.view());
        if self.told.is_empty() && (entry.is_some() || before.is_some_and(shows_change)) {
            self.tell(EventType::OrderUpdated, About::Order);
        }
        self.books.is_journaled |= entry.is_some();
        let told = std::mem::take(&mut self.told);
        let mut events: Vec<_> =
            told.into_iter().map(|(kind, about)| self.write_event(kind, about)).collect();
        if let Some(first) = events.first_mut() {
            first.entry = entry;
        }
        events
    }

    fn write_event(&mut self, kind: EventType, about: About) -> Event {
        self.books.sequence += 1;
        let mut data = EventData {
            order_id: self.books.order.id.clone(),
            sequence: self.books.sequence,
            order: self.books.view(),
            payment: None,
            refund: None,
            case: None,
        };
        match about {
            About::Order => {}
            About::Payment(payment) => data.payment = Some(self.books.payment_view(payment)),
            About::Refund(refund) => data.refund = Some(*refund),
            About::Case(case) => data.case = Some(case.view()),
        }
        // The shop has never heard of a stand-in order, so it is sent nothing about one.
        let is_known_to_shop = self.books.order.origin != OrderOrigin::StandIn;
        let deliveries = (self.policy.endpoints.iter())
            .filter(|(_, types)| is_known_to_shop && types.admits(kind))
            .map(|(endpoint, _)| Delivery::new(endpoint.clone(), self.now))
            .collect();
        Event {
            body: EventBody { kind, timestamp: self.now, data },
            mode: self.books.order.mode,
            deliveries,
            entry: None,
        }
    }
}

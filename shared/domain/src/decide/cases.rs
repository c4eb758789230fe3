//! An order's cases: opening them, what each action does, and ending those whose cause has gone.

use jiff::Timestamp;

use super::{About, Change, Draft};
use crate::{
    Action, Books, Call, Case, CaseId, CaseKind, Decision, EventType, Move, Notice, Order, OrderId,
    OrderOrigin, Payment, PaymentStatus, Policy, Question, Refund, RefundId, RefundOrigin,
    RefundStatus, Refusal, Resolution, Status, Task, word,
};

/// Decides what a person's word does to a payment of no known order. The payment gets a closed
/// order of its own, so that it is refunded like any other and can never pay an order afterwards.
pub fn stand_in(
    notice: &Notice,
    decision: &Decision,
    by: &str,
    policy: &Policy,
    now: Timestamp,
) -> Result<Change, Refusal> {
    let paid = notice.trade().and_then(|trade| Some((trade.payment_id.clone()?, trade.paid()?)));
    let (Some((id, (money, paid_at))), Some(case)) = (paid, &notice.case) else {
        return Err(Refusal::NotAllowed("the notice tells of no payment".into()));
    };
    let (account, channel) = (notice.source.account.clone(), notice.source.channel);
    let order_id = OrderId::derived("unknown_", &[&word(channel), id.as_str()]);
    let order = Order {
        mode: notice.source.mode,
        status: Status::Closed,
        origin: OrderOrigin::StandIn,
        ..Order::bare(order_id.clone(), money, policy, now)
    };
    let mut draft = Draft::new(Books::new(order), policy, now);
    let (paid_at, status) = (paid_at.unwrap_or(notice.received_at), PaymentStatus::Late);
    let payment =
        Payment { account, channel, id, money, paid_at, status, told_refunded: 0, released: 0 };
    let position = draft.add_payment(payment)?;
    draft.tell(EventType::PaymentLate, About::Payment(position));
    draft.books.aliases.push(notice.key.name.clone());
    draft.books.cases.push(Case { order_id: Some(order_id), notice: None, ..Case::clone(case) });
    draft.resolve(&case.id, decision, by)?;
    Ok(draft.finish(None))
}

impl Books {
    fn payment_in(&self, case: &Case) -> Option<usize> {
        self.payments.iter().position(|payment| {
            (Some(&payment.account), Some(&payment.id))
                == (case.account.as_ref(), case.payment_id.as_ref())
        })
    }

    fn refund_in(&self, case: &Case) -> Option<usize> {
        self.refunds.iter().position(|refund| Some(&refund.id) == case.refund_id.as_ref())
    }

    /// Why a case no longer needs a person, if it does not.
    fn settlement_of(&self, case: &Case) -> Option<&'static str> {
        let refund_status = self.refund_in(case).map(|refund| self.refunds[refund].status);
        let is_all_back = self
            .payment_in(case)
            .is_some_and(|payment| self.refunded(payment) >= self.payments[payment].money.amount);
        let is_held = (self.holds.iter())
            .any(|hold| Some(&hold.payment_id) == case.payment_id.as_ref() && hold.since.is_some());
        match case.kind {
            CaseKind::Mismatch | CaseKind::Late | CaseKind::Duplicate | CaseKind::RefundFailed
                if is_all_back =>
            {
                Some("All of the payment has gone back.")
            }
            CaseKind::RefundFailed if refund_status != Some(RefundStatus::Failed) => {
                Some("The channel has the refund after all.")
            }
            CaseKind::RefundStuck if refund_status != Some(RefundStatus::Pending) => {
                Some("The channel gave a result.")
            }
            CaseKind::Undecided if !is_held => Some("The channel decided."),
            _ => None,
        }
    }
}

impl Draft<'_> {
    /// A case of this order. Its id comes from the number of the event that will tell of it.
    pub(super) fn new_case(&self, kind: CaseKind, detail: &str) -> Case {
        let order_id = &self.books.order.id;
        let event = self.books.sequence as usize + self.told.len();
        let id = CaseId::derived("case_", &[order_id.as_str(), &event.to_string()]);
        Case { order_id: Some(order_id.clone()), ..Case::new(id, kind, detail, self.now) }
    }

    pub(super) fn payment_case(&self, kind: CaseKind, payment: usize, detail: &str) -> Case {
        let Payment { account, id, money, .. } = self.books.payments[payment].clone();
        let case = self.new_case(kind, detail);
        Case { account: Some(account), payment_id: Some(id), money: Some(money), ..case }
    }

    pub(super) fn open_case(&mut self, case: Case) {
        self.books.cases.push(case.clone());
        self.tell(EventType::CaseOpened, About::Case(Box::new(case)));
    }

    /// Opens a case about a refund, unless the same one is open.
    pub(super) fn report_refund(&mut self, kind: CaseKind, position: usize, why: &str) {
        let Refund { id, payment, amount, .. } = self.books.refunds[position].clone();
        let refund_id = Some(id.clone());
        if self.books.cases.iter().any(|case| case.kind == kind && case.refund_id == refund_id) {
            return;
        }
        let money = self.books.payments[payment].money.with_amount(amount);
        let case = self.payment_case(kind, payment, &format!("refund {id} of {money}: {why}"));
        self.open_case(Case { refund_id, money: Some(money), ..case });
    }

    fn end_case(&mut self, index: usize, note: &str) {
        let mut case = self.books.cases.remove(index);
        case.end(note, self.now);
        // A case that opens and ends in one change never needed anyone.
        let told_before = self.told.len();
        self.told.retain(|(_, about)| !matches!(about, About::Case(told) if told.id == case.id));
        if self.told.len() == told_before {
            self.tell(EventType::CaseResolved, About::Case(Box::new(case)));
        }
    }

    pub(super) fn end_settled_cases(&mut self) {
        for index in (0..self.books.cases.len()).rev() {
            if let Some(note) = self.books.settlement_of(&self.books.cases[index]) {
                self.end_case(index, note);
            }
        }
    }

    pub(super) fn resolve(
        &mut self,
        id: &CaseId,
        decision: &Decision,
        by: &str,
    ) -> Result<(), Refusal> {
        // The case is not here if it was resolved since the caller read it.
        let Some(index) = self.books.cases.iter().position(|case| case.id == *id) else {
            return Ok(());
        };
        let mut case = self.books.cases.remove(index);
        case.kind.allow(decision.action)?;
        match (case.kind, decision.action) {
            (CaseKind::Undecided, action) => self.decide_hold(&case, action),
            (_, Action::Dismiss) => {}
            (_, Action::Retry) => self.retry_refund(&case),
            (CaseKind::RefundFailed | CaseKind::RefundStuck, _) => {
                self.replace_refund(&case, decision, by)?
            }
            (_, Action::Accept) => self.accept(&case)?,
            _ => {
                let payment = self.payment_of(&case)?;
                let refund = self.case_refund(&case, payment, self.books.refundable(payment));
                self.make_refund(refund, decision, by)?;
            }
        }
        let (action, by, note) = (Some(decision.action), by.into(), decision.note.clone());
        case.resolution = Some(Resolution { action, by, note, at: self.now });
        self.tell(EventType::CaseResolved, About::Case(Box::new(case)));
        Ok(())
    }

    fn payment_of(&self, case: &Case) -> Result<usize, Refusal> {
        self.books.payment_in(case).ok_or_else(|| Refusal::NotFound("payment in the case".into()))
    }

    fn accept(&mut self, case: &Case) -> Result<(), Refusal> {
        self.require_own_mode()?;
        let payment = self.payment_of(case)?;
        if self.books.refundable(payment) < self.books.payments[payment].money.amount {
            let problem = "cannot accept a payment of which some has gone, or is going, back";
            return Err(Refusal::NotAllowed(problem.into()));
        }
        self.pay(payment, Move::Accept)
    }

    fn case_refund(&self, case: &Case, payment: usize, amount: i64) -> Refund {
        let id = RefundId::derived("case_", &[case.id.as_str()]);
        self.new_refund(id, payment, RefundOrigin::Case, amount)
    }

    /// Sends a refund that a person decided on, or books it on their word.
    fn make_refund(
        &mut self,
        mut refund: Refund,
        decision: &Decision,
        by: &str,
    ) -> Result<(), Refusal> {
        refund.asked_by = Some(by.into());
        refund.reason = Some(decision.note.clone()).filter(|note| !note.is_empty());
        if decision.action == Action::Refund {
            return self.begin_refund(refund);
        }
        let (origin, status) = (RefundOrigin::Elsewhere, RefundStatus::Succeeded);
        self.add_refund(Refund { origin, status, by_hand: true, ..refund })?;
        self.return_stock(self.books.refunds.len() - 1);
        Ok(())
    }

    /// Pays what a failed or stuck refund still owes. A later refund of the same amount, by the
    /// shop or in the dashboard, may have done that already or be for something else. Only a person
    /// knows, so it neither ends the case nor lets the case pay again.
    fn replace_refund(
        &mut self,
        case: &Case,
        decision: &Decision,
        by: &str,
    ) -> Result<(), Refusal> {
        let position = self
            .books
            .refund_in(case)
            .ok_or_else(|| Refusal::NotFound("refund in the case".into()))?;
        let owed = self.books.refunds[position].clone();
        let is_stuck = owed.status == RefundStatus::Pending;
        let later = self.books.refunds.iter_mut().skip(position + 1).find(|later| {
            (later.payment, later.amount) == (owed.payment, owed.amount)
                && later.status != RefundStatus::Failed
                && later.replaces.is_none()
        });
        match later {
            Some(Refund { id, .. }) if decision.action == Action::Refund => {
                Err(Refusal::NotAllowed(format!(
                    "refund {id} of the same amount was made since. If it replaces this one, \
                     choose refunded_elsewhere; if not, ask for a new refund and dismiss this"
                )))
            }
            Some(later) => {
                later.replaces = Some(owed.id);
                if is_stuck {
                    let stuck = &mut self.books.refunds[position];
                    (stuck.status, stuck.by_hand) = (RefundStatus::Failed, true);
                    self.tell_of_refund(position);
                }
                self.return_stock(position);
                Ok(())
            }
            None if is_stuck => {
                self.books.refunds[position].by_hand = true;
                self.set_refund_status(position, RefundStatus::Succeeded, "");
                self.require_within_payment(owed.payment)
            }
            None => {
                let is_due_back = !owed.restocked && self.check_restock(&owed.restock).is_ok();
                let restock = if is_due_back { owed.restock } else { Vec::new() };
                let refund = self.case_refund(case, owed.payment, owed.amount);
                self.make_refund(
                    Refund { restock, replaces: Some(owed.id), ..refund },
                    decision,
                    by,
                )
            }
        }
    }

    fn retry_refund(&mut self, case: &Case) {
        let Some(position) = self.books.refund_in(case) else { return };
        let task = self.books.refunds[position].number.clone().map(Task::Refund);
        for call in self.books.calls.iter_mut().filter(|call| Some(&call.task) == task.as_ref()) {
            // The count of tries stays: it tells the courier to look before it sends again.
            let fresh = Call::new(call.account.clone(), call.task.clone(), self.now);
            *call = Call { tries: call.tries, ..fresh };
        }
    }

    /// Retrying waits another two weeks and asks at once; dismissing lets the order expire.
    fn decide_hold(&mut self, case: &Case, action: Action) {
        let (Some(account), Some(id)) = (&case.account, &case.payment_id) else { return };
        let since = (action == Action::Retry).then_some(self.now);
        for hold in self.books.holds.iter_mut().filter(|hold| hold.payment_id == *id) {
            hold.since = since;
        }
        let ask = Task::Ask(Question::Payment(id.clone()));
        self.forget_call(account, &ask);
        if since.is_some() && self.policy.can_ask(account) {
            self.want_call(account, ask);
        }
    }
}

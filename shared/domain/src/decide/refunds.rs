//! Refunds: beginning ours, and booking each one once, whoever made it and however it is told.

use super::{About, Draft};
use crate::{
    CaseKind, EventType, Line, Money, Move, OrderOrigin, Payment, Question, Refund, RefundFact,
    RefundId, RefundNumber, RefundOrigin, RefundRequest, RefundState, RefundStatus, Refusal, Sku,
    Task, at_most,
    limits::{BOOKS_BYTES_MAX, REFUNDS_MAX},
    stock::Movement,
    view::LineView,
    word,
};

impl Draft<'_> {
    /// A pending refund that is not in the books yet.
    pub(super) fn new_refund(
        &self,
        id: RefundId,
        payment: usize,
        origin: RefundOrigin,
        amount: i64,
    ) -> Refund {
        Refund {
            id,
            payment,
            origin,
            amount,
            status: RefundStatus::Pending,
            created_at: self.now,
            number: None,
            channel_id: None,
            sent_at: None,
            asked_by: None,
            reason: None,
            restock: Vec::new(),
            restocked: false,
            by_hand: false,
            replaces: None,
        }
    }

    pub(super) fn refund_for_shop(
        &mut self,
        id: &RefundId,
        request: &RefundRequest,
        by: &str,
    ) -> Result<(), Refusal> {
        let RefundRequest { amount, reason, restock } = request.checked()?;
        if let Some(known) = self.books.refunds.iter().find(|refund| refund.id == *id) {
            let is_repeat = (known.origin, known.amount, &known.reason, &known.restock)
                == (RefundOrigin::Shop, amount, &reason, &restock);
            return if is_repeat { Ok(()) } else { Err(Refusal::Differs(format!("refund {id}"))) };
        }
        Money::new(amount, self.books.order.price.currency)?;
        let payment = self.books.applied().ok_or_else(|| {
            let status = word(self.books.order.status);
            Refusal::NotAllowed(format!("cannot refund an order that is {status}"))
        })?;
        self.check_restock(&restock)?;
        let refund = self.new_refund(id.clone(), payment, RefundOrigin::Shop, amount);
        self.begin_refund(Refund { asked_by: Some(by.into()), reason, restock, ..refund })?;
        // Half of an item's 400 kB stays free for what the channels have yet to say.
        let bytes = serde_json::to_vec(&self.books).map_or(0, |json| json.len());
        at_most(bytes, BOOKS_BYTES_MAX, "bytes in one order with its refunds")
    }

    /// What the order's line has left once the refunds that `count` have taken theirs.
    fn unreturned(&self, sku: &Sku, counts: impl Fn(&Refund) -> bool) -> Option<Line> {
        let line = self.books.order.lines.iter().find(|line| line.sku == *sku)?;
        let returning = self.books.refunds.iter().filter(|refund| counts(refund));
        let lines = returning.flat_map(|refund| &refund.restock).filter(|line| line.sku == *sku);
        let quantity = line.quantity - lines.map(|line| line.quantity).sum::<i64>();
        Some(Line { quantity, ..line.clone() })
    }

    pub(super) fn check_restock(&self, restock: &[LineView]) -> Result<(), Refusal> {
        if !restock.is_empty() && self.books.order.origin == OrderOrigin::Imported {
            let problem = "an imported order took no stock; use a stock adjustment to add some";
            return Err(Refusal::NotAllowed(problem.into()));
        }
        let counts = |refund: &Refund| refund.restocked || refund.status != RefundStatus::Failed;
        for LineView { sku, quantity } in restock {
            let left = self.unreturned(sku, counts).map_or(0, |line| line.quantity);
            if *quantity > left {
                let problem = format!("cannot restock {quantity} of SKU {sku}; {left} can return");
                return Err(Refusal::NotAllowed(problem));
            }
        }
        Ok(())
    }

    /// Adds a refund, refusing one that would take more than its payment has left.
    pub(super) fn add_refund(&mut self, refund: Refund) -> Result<(), Refusal> {
        let paid = self.books.payments[refund.payment].money;
        let left = self.books.refundable(refund.payment);
        if left == 0 || refund.amount > left {
            let (wanted, left) = (paid.with_amount(refund.amount), paid.with_amount(left));
            return Err(Refusal::NotAllowed(format!("cannot refund {wanted}; {left} is left")));
        }
        at_most(self.books.refunds.len() + 1, REFUNDS_MAX, "refunds for one order")?;
        self.books.refunds.push(refund);
        self.tell_of_refund(self.books.refunds.len() - 1);
        Ok(())
    }

    /// Sets a refund's amount aside and wants it sent, under a number that will never change.
    pub(super) fn begin_refund(&mut self, mut refund: Refund) -> Result<(), Refusal> {
        self.require_own_mode()?;
        let account = self.books.payments[refund.payment].account.clone();
        if !self.policy.can_act(&account) {
            let cause = if self.policy.observe {
                "observe is on".into()
            } else {
                format!("account {account} has no credentials for calls")
            };
            return Err(Refusal::NotAllowed(format!("cannot refund: {cause}")));
        }
        let number =
            RefundNumber::derived("po", &[self.books.order.id.as_str(), refund.id.as_str()]);
        refund.number = Some(number.clone());
        self.add_refund(refund)?;
        self.want_call(&account, Task::Refund(number));
        Ok(())
    }

    pub(super) fn tell_of_refund(&mut self, position: usize) {
        let refund = &self.books.refunds[position];
        let kind = match refund.status {
            RefundStatus::Pending => EventType::RefundPending,
            RefundStatus::Succeeded => EventType::RefundSucceeded,
            RefundStatus::Failed => EventType::RefundFailed,
        };
        self.tell(kind, About::Refund(Box::new(self.books.refund_view(refund))));
    }

    fn require_currency(&self, payment: usize, money: Money) -> Result<(), Refusal> {
        let paid = self.books.payments[payment].money;
        if money.currency == paid.currency && money.amount <= paid.amount {
            return Ok(());
        }
        Err(Refusal::Invalid(format!("{money} cannot have gone back from a payment of {paid}")))
    }

    /// The position of the refund that `fact` is about, if it is in the books.
    fn find_refund(&mut self, payment: usize, fact: &RefundFact) -> Option<usize> {
        let refunds = &mut self.books.refunds;
        let has_id = |refund: &Refund| refund.channel_id.as_ref() == Some(&fact.id);
        // A number only identifies a refund that has no id yet. A second id under the same number
        // is a second refund.
        let has_number = |refund: &Refund| {
            let told = [fact.number.clone(), Some((&fact.id).into())];
            refund.channel_id.is_none() && refund.number.is_some() && told.contains(&refund.number)
        };
        let is_here = |refund: &Refund| refund.payment == payment;
        if refunds.iter().any(|refund| is_here(refund) && has_number(refund)) {
            // A notice without our number may have come before the reply that has it.
            let twin = refunds.iter().position(|refund| is_here(refund) && has_id(refund));
            let twin = twin.map(|position| refunds.remove(position));
            let ours = refunds.iter().position(|refund| is_here(refund) && has_number(refund))?;
            if let Some(twin) = twin {
                refunds[ours].channel_id = twin.channel_id;
                self.set_refund_status(ours, twin.status, "the channel says that it failed");
            }
            return Some(ours);
        }
        // "Refunded elsewhere" may have meant the channel's dashboard, whose notice comes later.
        let may_be_it = |refund: &Refund| {
            refund.by_hand
                && refund.status == RefundStatus::Succeeded
                && refund.amount == fact.money.amount
                && fact.state != RefundState::Failed
        };
        let find = |test: &dyn Fn(&Refund) -> bool| {
            self.books.refunds.iter().position(|refund| is_here(refund) && test(refund))
        };
        find(&has_id).or_else(|| find(&may_be_it))
    }

    pub(super) fn book_refund(&mut self, payment: usize, fact: &RefundFact) -> Result<(), Refusal> {
        let Payment { money: paid, released, .. } = self.books.payments[payment];
        let is_booked =
            self.books.refunds.iter().any(|it| it.channel_id.as_ref() == Some(&fact.id));
        if fact.money.amount == released && fact.number.is_none() && !is_booked {
            let doubt =
                format!("refund {} may be only the release of money never captured", fact.id);
            return if released > paid.amount { Ok(()) } else { Err(Refusal::Invalid(doubt)) };
        }
        self.require_currency(payment, fact.money)?;
        if self.books.disputes.iter().any(|dispute| dispute.id == fact.id) {
            return Ok(());
        }
        let known = self.find_refund(payment, fact);
        let position = known.unwrap_or(self.books.refunds.len());
        if known.is_none() {
            at_most(position + 1, REFUNDS_MAX, "refunds for one order")?;
            let (id, amount) = ((&fact.id).into(), fact.money.amount);
            let refund = self.new_refund(id, payment, RefundOrigin::Channel, amount);
            self.books.refunds.push(Refund { number: fact.number.clone(), ..refund });
        }
        let refund = &mut self.books.refunds[position];
        if refund.amount != fact.money.amount {
            let (id, booked) = (&refund.id, fact.money.with_amount(refund.amount));
            let problem = format!("refund {id} is booked as {booked}, but told as {}", fact.money);
            return Err(Refusal::Invalid(problem));
        }
        // What a person settled about a stuck refund stands, unless the channel pays it after all.
        let is_numbered_alike = refund.number.is_some() && refund.number == fact.number;
        let is_the_stuck_one =
            refund.by_hand && (is_numbered_alike || refund.channel_id.as_ref() == Some(&fact.id));
        if is_the_stuck_one && fact.state != RefundState::Succeeded {
            return Ok(());
        }
        // Failed beats succeeded. Only a refund that we or a person gave up can come back to life.
        let is_dead =
            refund.status == RefundStatus::Failed && refund.channel_id.is_some() && !refund.by_hand;
        refund.by_hand = false;
        refund.channel_id = Some(fact.id.clone());
        let status = match fact.state {
            _ if is_dead => RefundStatus::Failed,
            RefundState::Failed => RefundStatus::Failed,
            _ if refund.status == RefundStatus::Succeeded => RefundStatus::Succeeded,
            RefundState::Succeeded => RefundStatus::Succeeded,
            RefundState::Pending | RefundState::Stuck => RefundStatus::Pending,
        };
        self.set_refund_status(position, status, "the channel says that it failed");
        if is_the_stuck_one {
            self.report_refund(CaseKind::RefundRevived, position, "the channel has paid it out");
        }
        if status == RefundStatus::Pending && known.is_none() {
            self.tell_of_refund(position);
            let payment = self.books.payments[payment].clone();
            let number = fact.number.as_ref().filter(|_| payment.channel.is_addressed_by_shop());
            let id = number.map_or_else(|| fact.id.clone(), Into::into);
            let ask = Task::Ask(Question::Refund(payment.id, id));
            self.want_follow_up(&payment.account, ask);
        }
        if status == RefundStatus::Pending && fact.state == RefundState::Stuck {
            self.report_refund(CaseKind::RefundStuck, position, "it cannot reach the buyer");
        }
        self.require_within_payment(payment)
    }

    /// The check on the way into storage: refunds never exceed their payment.
    pub(super) fn require_within_payment(&self, payment: usize) -> Result<(), Refusal> {
        let (paid, refunded) = (self.books.payments[payment].money, self.books.refunded(payment));
        if refunded <= paid.amount {
            return Ok(());
        }
        let refunded = paid.with_amount(refunded);
        Err(Refusal::NotAllowed(format!("that would make {refunded} refunded of {paid} paid")))
    }

    pub(super) fn set_refund_status(&mut self, position: usize, status: RefundStatus, why: &str) {
        if self.books.refunds[position].status == status {
            return;
        }
        self.books.refunds[position].status = status;
        self.tell_of_refund(position);
        match status {
            RefundStatus::Succeeded => self.return_stock(position),
            RefundStatus::Failed => self.report_refund(CaseKind::RefundFailed, position, why),
            RefundStatus::Pending => {}
        }
    }

    pub(super) fn return_stock(&mut self, position: usize) {
        let refund = self.books.refunds[position].clone();
        if refund.restocked || refund.restock.is_empty() {
            return;
        }
        for LineView { sku, quantity } in &refund.restock {
            let Some(left) = self.unreturned(sku, |refund| refund.restocked) else { continue };
            let quantity = left.quantity.min(*quantity);
            match self.stock.iter_mut().find(|(line, _)| line.sku == *sku) {
                Some((line, _)) => line.quantity += quantity,
                None => self.stock.push((Line { quantity, ..left }, Movement::Return)),
            }
        }
        self.books.refunds[position].restocked = true;
    }

    /// A running total only ever raises the payment's high-water mark, and prompts a question.
    pub(super) fn note_total(
        &mut self,
        position: usize,
        total: Money,
        number: Option<&RefundNumber>,
    ) -> Result<(), Refusal> {
        if self.books.payments[position].released > 0 {
            return self.check_total_of_partial_capture(position, total);
        }
        self.require_currency(position, total)?;
        let provisional_before = self.books.provisional(position);
        let payment = &mut self.books.payments[position];
        payment.told_refunded = payment.told_refunded.max(total.amount);
        let (account, id) = (payment.account.clone(), payment.id.clone());
        if let Some(view) = self.books.provisional_view(position)
            && view.amount > provisional_before
        {
            self.tell(EventType::RefundProvisional, About::Refund(Box::new(view)));
        }
        let question = match number {
            Some(number) => Question::Refund(id, number.into()),
            None => Question::Payment(id),
        };
        let mut succeeded = (self.books.refunds.iter()).filter(|refund| {
            refund.payment == position && refund.status == RefundStatus::Succeeded
        });
        let is_explained = match number {
            Some(_) => succeeded.any(|refund| refund.number.as_ref() == number),
            None => succeeded.map(|refund| refund.amount).sum::<i64>() == total.amount,
        };
        if !is_explained && self.policy.can_ask(&account) {
            self.want_call(&account, Task::Ask(question));
        }
        Ok(())
    }

    /// Such a total may or may not hold what was released, so nothing provisional follows from it.
    fn check_total_of_partial_capture(
        &mut self,
        position: usize,
        total: Money,
    ) -> Result<(), Refusal> {
        let Payment { account, id, released, .. } = self.books.payments[position].clone();
        let known = self.books.set_aside(position);
        if total.amount == known + released || total.amount <= known {
            Ok(())
        } else if self.policy.can_ask(&account) {
            self.want_call(&account, Task::Ask(Question::Payment(id)));
            Ok(())
        } else {
            Err(Refusal::NotAllowed(format!("no known refunds explain a total of {total}")))
        }
    }

    /// Trims our own unsent refunds to what others have left, and marks a fully refunded order.
    pub(super) fn derive_from_refunds(&mut self) {
        for position in 0..self.books.refunds.len() {
            let refund = &self.books.refunds[position];
            let excess = self.books.set_aside(refund.payment)
                + self.books.withdrawn(refund.payment)
                - self.books.payments[refund.payment].money.amount;
            let is_unsent = refund.status == RefundStatus::Pending && refund.sent_at.is_none();
            let is_for_all_that_is_left = refund.origin == RefundOrigin::Automatic
                || refund.origin == RefundOrigin::Case && refund.replaces.is_none();
            if excess <= 0 || !is_unsent || !is_for_all_that_is_left {
                continue;
            }
            let refund = &mut self.books.refunds[position];
            if excess < refund.amount {
                refund.amount -= excess;
            } else {
                refund.status = RefundStatus::Failed;
                refund.reason = Some("Not sent: the payment had gone back already.".into());
            }
            self.tell_of_refund(position);
        }
        let is_all_back = self.books.applied().is_some_and(|payment| {
            self.books.refunded(payment) >= self.books.payments[payment].money.amount
        });
        if is_all_back {
            self.advance(Move::Refund)
                .expect("an order with an applied payment is in a paid state");
        }
    }
}

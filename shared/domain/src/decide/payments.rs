//! What a notice's facts do: payments, money held undecided, and disputes.

use jiff::Timestamp;

use super::{About, Draft};
use crate::{
    Attempt, Case, CaseKind, ChannelId, Credit, Dispute, DisputeStage, EventType, Fact, Hold,
    LinkKey, Money, Move, Notice, OrderOrigin, Payment, PaymentId, PaymentStatus, Question,
    RefundId, RefundOrigin, Refusal, Road, Source, Status, Task, Trade, at_most,
    limits::{AMOUNT_MAX, PAYMENTS_MAX},
    stock::Movement,
    word,
};

/// Once a notice has made this many events, the rest of its facts get another transaction.
const EVENTS_PER_STEP: usize = 2;

/// The kind of case that a payment which paid nothing makes, and why it paid nothing.
fn why_unwanted(status: PaymentStatus) -> Option<(CaseKind, &'static str)> {
    match status {
        PaymentStatus::Applied => None,
        PaymentStatus::Late => Some((CaseKind::Late, "came after the order was closed")),
        PaymentStatus::Duplicate => Some((CaseKind::Duplicate, "came after another one had paid")),
        PaymentStatus::Mismatch => Some((CaseKind::Mismatch, "is not the price")),
    }
}

impl Draft<'_> {
    pub(super) fn apply_notice(&mut self, notice: &Notice) -> Result<(), Refusal> {
        let Some(trade) = notice.trade() else { return Ok(()) };
        let source = &notice.source;
        self.require_own_mode()?;
        if source.mode != self.books.order.mode {
            let problem = format!("{} money cannot pay this order", word(source.mode));
            return Err(Refusal::Invalid(problem));
        }
        let payments_before = self.books.payments.len();
        for fact in &trade.facts {
            if self.told.len() >= EVENTS_PER_STEP {
                self.is_partial = true;
                break;
            }
            self.apply_fact(fact, trade, source)?;
        }
        // Only now, since the same notice may have said that the money has gone back already.
        if self.books.payments.len() > payments_before {
            self.place_unwanted(payments_before, trade, source)?;
        }
        let name = &notice.key.name;
        if !self.books.names().contains(name) && self.books.aliases.len() < PAYMENTS_MAX {
            self.books.aliases.push(name.clone());
        }
        Ok(())
    }

    fn apply_fact(&mut self, fact: &Fact, trade: &Trade, source: &Source) -> Result<(), Refusal> {
        let Some(id) = &trade.payment_id else {
            return match fact {
                Fact::Closed { .. } => Ok(()),
                _ => Err(Refusal::Invalid("the notice tells of money but not of its id".into())),
            };
        };
        let known = (self.books.payments.iter())
            .position(|payment| payment.channel == source.channel && payment.id == *id);
        match (fact, known) {
            (Fact::Paid { money, at }, None) => self.book_payment(id, *money, *at, trade, source),
            (Fact::Paid { money, .. }, Some(payment)) => self.require_same(payment, *money),
            (Fact::Pending { at }, None) => self.note_hold(source, id, *at, true),
            (Fact::Closed { at: Some(at) }, None) => self.note_hold(source, id, *at, false),
            (Fact::Pending { .. } | Fact::Closed { .. }, _) => Ok(()),
            (_, None) => Err(Refusal::PaymentUnknown(id.clone())),
            (Fact::Refund(refund), Some(payment)) => self.book_refund(payment, refund),
            (Fact::Released { money }, Some(payment)) => {
                self.books.payments[payment].released = money.amount;
                Ok(())
            }
            (Fact::RefundedTotal { money, number, .. }, Some(payment)) => {
                self.note_total(payment, *money, number.as_ref())
            }
            (Fact::Disputed { id, money, stage }, Some(payment)) => {
                self.book_dispute(payment, id, *money, *stage)
            }
        }
    }

    /// The same payment with another amount is no repeat: one of the two notices is wrong.
    fn require_same(&self, payment: usize, money: Money) -> Result<(), Refusal> {
        let Payment { id, money: booked, .. } = &self.books.payments[payment];
        if *booked == money {
            return Ok(());
        }
        Err(Refusal::Invalid(format!("payment {id} is booked as {booked}, but told as {money}")))
    }

    fn attempt_of(&self, trade: &Trade, source: &Source) -> Option<&Attempt> {
        self.books.attempts.iter().find(|attempt| {
            attempt.account == source.account && trade.references.contains(&attempt.reference)
        })
    }

    fn is_the_price(&self, money: Money, trade: &Trade, source: &Source) -> bool {
        let order_price = self.books.order.price;
        if let Some(attempt) = self.attempt_of(trade, source) {
            return money == attempt.price.unwrap_or(order_price);
        }
        // A PaymentIntent does not name the Checkout Session that the shop registered and priced.
        let may_be_unnamed = !source.channel.is_addressed_by_shop();
        let has_this_price =
            |attempt: &Attempt| attempt.account == source.account && attempt.price == Some(money);
        money == order_price || may_be_unnamed && self.books.attempts.iter().any(has_this_price)
    }

    pub(super) fn add_payment(&mut self, payment: Payment) -> Result<usize, Refusal> {
        at_most(self.books.payments.len() + 1, PAYMENTS_MAX, "payments for one order")?;
        self.links.push(LinkKey::Payment(payment.channel, payment.id.clone()));
        self.books.payments.push(payment);
        Ok(self.books.payments.len() - 1)
    }

    fn book_payment(
        &mut self,
        id: &PaymentId,
        money: Money,
        at: Option<Timestamp>,
        trade: &Trade,
        source: &Source,
    ) -> Result<(), Refusal> {
        let (status, event) = match self.books.order.status {
            _ if !self.is_the_price(money, trade, source) => {
                (PaymentStatus::Mismatch, Some(EventType::PaymentMismatch))
            }
            Status::Pending => (PaymentStatus::Applied, None),
            Status::Closed => (PaymentStatus::Late, Some(EventType::PaymentLate)),
            _ => (PaymentStatus::Duplicate, Some(EventType::PaymentDuplicate)),
        };
        let payment = self.add_payment(Payment {
            account: source.account.clone(),
            channel: source.channel,
            id: id.clone(),
            money,
            paid_at: at.unwrap_or(self.now),
            status,
            told_refunded: 0,
            released: 0,
        })?;
        self.books.holds.retain(|hold| hold.payment_id != *id);
        self.forget_call(&source.account, &Task::Ask(Question::Payment(id.clone())));
        match event {
            Some(event) => self.tell(event, About::Payment(payment)),
            None => self.pay(payment, Move::Pay)?,
        }
        Ok(())
    }

    /// Lets a payment pay the order.
    pub(super) fn pay(&mut self, position: usize, step: Move) -> Result<(), Refusal> {
        let was_closed = self.books.order.status == Status::Closed;
        let (order, payment) = (&mut self.books.order, &mut self.books.payments[position]);
        let rate = self.policy.points_per_unit.get(&payment.money.currency);
        let by_rate = rate.map_or(0, |rate| rate.saturating_mul(payment.money.whole_units()));
        // An accepted mismatch tops up by what really came, not by what should have.
        let is_off = payment.status == PaymentStatus::Mismatch
            && payment.money.currency == order.price.currency;
        let value = if is_off { payment.money.amount } else { order.price.amount };
        order.reward = match (&order.customer, order.top_up) {
            (None, _) => Credit::default(),
            (Some(_), true) => Credit { points: order.points.unwrap_or(0), balance: value },
            (Some(_), false) => {
                Credit { points: order.points.unwrap_or(by_rate.min(AMOUNT_MAX)), balance: 0 }
            }
        };
        payment.status = PaymentStatus::Applied;
        self.advance(step)?;
        self.move_all_stock(if was_closed { Movement::SellAfresh } else { Movement::Sell });
        Ok(())
    }

    /// Sends a payment that did not pay the order back, or shows it to a person.
    fn place_unwanted(
        &mut self,
        position: usize,
        trade: &Trade,
        source: &Source,
    ) -> Result<(), Refusal> {
        let Payment { id, money, status, .. } = self.books.payments[position].clone();
        let Some((kind, what)) = why_unwanted(status) else { return Ok(()) };
        if self.books.refunded(position) >= money.amount {
            return Ok(());
        }
        let detail = if kind == CaseKind::Mismatch {
            let own_price = self.attempt_of(trade, source).and_then(|attempt| attempt.price);
            format!("{what} of {}", own_price.unwrap_or(self.books.order.price))
        } else if let Some(doubt) = self.doubt_about_refunding(position, trade, source) {
            format!("{what}; it was not refunded, because {doubt}")
        } else {
            let refund_id = RefundId::derived("auto_", &[&word(source.channel), id.as_str()]);
            let amount = self.books.refundable(position);
            let mut refund = self.new_refund(refund_id, position, RefundOrigin::Automatic, amount);
            refund.reason = Some(format!("The payment {what}."));
            return self.begin_refund(refund);
        };
        let case = self.payment_case(kind, position, &format!("payment {id} of {money} {detail}"));
        self.open_case(case);
        Ok(())
    }

    /// Why refunding a late or duplicate payment unasked is not surely right, if it is not.
    fn doubt_about_refunding(
        &self,
        position: usize,
        trade: &Trade,
        source: &Source,
    ) -> Option<&'static str> {
        let account = self.policy.accounts.get(&source.account);
        let is_ours = self.attempt_of(trade, source).is_some()
            || source.road == Road::Pushed && source.channel.is_addressed_by_shop()
            || account.is_some_and(|account| {
                account.order_prefix.is_some() && account.covers(trade.order_id.as_ref())
            });
        let is_late = self.books.payments[position].status == PaymentStatus::Late;
        let is_imported = self.books.order.origin == OrderOrigin::Imported;
        let paid_at = trade.paid().and_then(|(_, at)| at);
        let doubts = [
            (!self.policy.auto_refund, "auto_refund is off"),
            (self.policy.observe, "observe is on"),
            (!self.policy.can_ask(&source.account), "the account has no credentials for calls"),
            (is_late && paid_at <= self.books.order.closed_at, "it may have been paid in time"),
            (!is_ours, "it may belong to another system on the account"),
            (is_imported, "it may be the imported payment under another id"),
            (self.is_partial || self.books.refundable(position) == 0, "some has gone back already"),
        ];
        doubts.into_iter().find_map(|(holds, doubt)| holds.then_some(doubt))
    }

    /// Notes that a payment is held undecided, or no longer is. The newer word wins; within one
    /// second a failure does, since it follows its hold.
    fn note_hold(
        &mut self,
        source: &Source,
        id: &PaymentId,
        at: Timestamp,
        is_held: bool,
    ) -> Result<(), Refusal> {
        let holds = &mut self.books.holds;
        let known = holds.iter().position(|hold| hold.payment_id == *id);
        let old = known.map(|position| holds[position].clone());
        if old.as_ref().is_some_and(|old| at < old.told_at || at == old.told_at && is_held) {
            return Ok(());
        }
        if holds.len() >= PAYMENTS_MAX {
            // A card tester can fail without end; failures are only kept to drop stale notices.
            holds.retain(|hold| hold.since.is_some());
        }
        holds.retain(|hold| hold.payment_id != *id);
        at_most(holds.len() + 1, PAYMENTS_MAX, "undecided payments for one order")?;
        let held_since = old.and_then(|old| old.since);
        holds.push(Hold {
            account: source.account.clone(),
            payment_id: id.clone(),
            since: is_held.then(|| held_since.unwrap_or(self.now)),
            told_at: at,
        });
        let ask = Task::Ask(Question::Payment(id.clone()));
        if is_held && held_since.is_none() {
            self.tell(EventType::PaymentPending, About::Order);
            self.want_follow_up(&source.account, ask);
        } else if !is_held && held_since.is_some() {
            self.tell(EventType::PaymentFailed, About::Order);
            self.forget_call(&source.account, &ask);
        }
        Ok(())
    }

    fn book_dispute(
        &mut self,
        payment: usize,
        id: &ChannelId,
        money: Money,
        stage: DisputeStage,
    ) -> Result<(), Refusal> {
        let known = self.books.disputes.iter().position(|dispute| dispute.id == *id);
        let position = known.unwrap_or(self.books.disputes.len());
        if known.is_none() {
            at_most(position + 1, PAYMENTS_MAX, "disputes for one order")?;
            let (withdrawn, reinstated, closed) = (false, false, false);
            let dispute = Dispute { id: id.clone(), payment, money, withdrawn, reinstated, closed };
            self.books.disputes.push(dispute);
            // PayPal lists a reversal among the refunds, where we may have met it first.
            self.books.refunds.retain(|refund| {
                refund.origin != RefundOrigin::Channel || refund.channel_id.as_ref() != Some(id)
            });
        }
        let dispute = &mut self.books.disputes[position];
        let before = dispute.clone();
        match stage {
            DisputeStage::Opened => {}
            DisputeStage::Withdrawn => (dispute.withdrawn, dispute.money) = (true, money),
            DisputeStage::Reinstated => dispute.reinstated = true,
            DisputeStage::Closed => dispute.closed = true,
        }
        let has_come_back = before.withdrawn && !before.reinstated && dispute.reinstated;
        if known.is_none() || *dispute != before {
            self.tell(EventType::PaymentDisputed, About::Payment(payment));
        }
        if known.is_none() {
            let payment_id = &self.books.payments[payment].id;
            let detail = format!("{money} of payment {payment_id} is contested in {id}");
            let mut case = self.payment_case(CaseKind::Dispute, payment, &detail);
            case.money = Some(money);
            self.open_case(case);
        }
        if has_come_back {
            self.report_reinstated(payment);
        }
        Ok(())
    }

    /// What a dispute had taken was left out when an unwanted payment was refunded.
    fn report_reinstated(&mut self, position: usize) {
        let Payment { id, money, status, .. } = self.books.payments[position].clone();
        let Some((kind, what)) = why_unwanted(status) else { return };
        let left = money.with_amount(self.books.refundable(position));
        let has_case = self
            .books
            .cases
            .iter()
            .any(|case| case.kind == kind && case.payment_id.as_ref() == Some(&id));
        if left.amount > 0 && !has_case {
            let detail =
                format!("payment {id} {what}, and a dispute has left {left} of it with you");
            let case = self.payment_case(kind, position, &detail);
            self.open_case(Case { money: Some(left), ..case });
        }
    }
}

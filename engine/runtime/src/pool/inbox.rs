//! Deliveries that are made in any order and taken in the order of their tickets.

use std::collections::VecDeque;

use crate::input::Delivery;

#[derive(Default)]
pub(crate) struct Inbox {
    slots: VecDeque<Option<Delivery>>,
    /// The ticket of the first slot.
    first: u64,
}

impl Inbox {
    /// The deliveries made or promised.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// How many tickets have ever been given out.
    pub fn issued(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    /// Keeps a place for a delivery, and gives its ticket.
    pub fn reserve(&mut self) -> u64 {
        self.slots.push_back(None);
        self.issued() - 1
    }

    pub fn fill(&mut self, ticket: u64, delivery: Delivery) {
        self.slots[(ticket - self.first) as usize] = Some(delivery);
    }

    pub fn push(&mut self, delivery: Delivery) {
        self.slots.push_back(Some(delivery));
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.slots.front(), Some(Some(_)))
    }

    pub fn pop(&mut self) -> Option<Delivery> {
        let delivery = self.slots.pop_front_if(|slot| slot.is_some())?;
        self.first += 1;
        delivery
    }
}

//! The row that the reading workloads parse.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub id: u64,
    pub customer: u32,
    pub price: f64,
    pub paid: bool,
    pub placed: String,
    pub product: String,
    pub note: String,
}

impl Order {
    /// Cheap beside parsing, and easy to say in SQL. Lengths show a quote that was not unescaped.
    #[inline]
    pub fn digest(self) -> u64 {
        // Or the compiler could leave out copying text that is never read.
        let order = std::hint::black_box(self);
        let cents = (order.price * 100.0 + 0.5) as u64;
        let text = order.placed.len() + order.product.len() + order.note.len();
        order.id + u64::from(order.customer) + cents + u64::from(order.paid) + text as u64
    }
}

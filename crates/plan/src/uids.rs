//! The uids of operators that were given none. They are stored in checkpoints, so they must stay as they are.

use std::collections::{BTreeMap, HashSet};

use crate::{OperatorId, Plan};

impl Plan {
    /// Gives a uid to each operator that has none: its [family](crate::Operator::family) in lower case, and
    /// if several need one, a suffix such as `-1-of-2`. So other kinds of steps can come and go, and if one of
    /// its own kind does, its state is refused and not given to a neighbour.
    ///
    /// ```
    /// # use nutkin_plan::*;
    /// let mut plan = Plan::new(2);
    /// let [a, b, c] = ["Text Source", "Clock", "Clock"].map(|it| plan.add(Operator::new(OperatorKind::Source, it, [])));
    /// plan.fill_in_uids();
    /// assert_eq!([a, b, c].map(|it| plan[it].uid.clone().unwrap()), ["text-source", "clock-1-of-2", "clock-2-of-2"]);
    /// ```
    pub fn fill_in_uids(&mut self) {
        let mut taken: HashSet<_> = self.operators().filter_map(|(_, it)| it.uid.clone()).collect();
        let mut families = BTreeMap::<_, Vec<OperatorId>>::new();
        for (id, operator) in self.operators().filter(|(_, it)| it.uid.is_none()) {
            let words =
                operator.family.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            families.entry(Vec::from_iter(words).join("-").to_lowercase()).or_default().push(id);
        }
        for (family, members) in families {
            for (nth, &id) in (1..).zip(&members) {
                let mut uid = match members.len() {
                    1 => family.clone(),
                    count => format!("{family}-{nth}-of-{count}"),
                };
                while !taken.insert(uid.clone()) {
                    uid.push('+');
                }
                self[id].uid = Some(uid);
            }
        }
    }
}

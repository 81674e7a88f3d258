//! The settings of an operator, which streams and sinks share.

use nutkin_plan::{Chaining, Operator, PlanError};

use super::{DataSink, Flow};

impl<T, K> Flow<T, K> {
    pub(crate) fn configure(self, setting: &'static str, set: impl FnOnce(&mut Operator)) -> Self {
        self.try_configure(setting, |operator| {
            set(operator);
            Ok(())
        });
        self
    }

    /// Takes the operator's default uid from the user's type, since only some of its kind have state.
    pub(crate) fn in_family_of<F>(self) -> Self {
        let path = std::any::type_name::<F>().split('<').next().unwrap_or_default();
        self.configure("uid", |operator| {
            operator.family = path.rsplit("::").next().unwrap_or(path).to_owned()
        })
    }

    pub(super) fn try_configure(
        &self,
        setting: &'static str,
        set: impl FnOnce(&mut Operator) -> Result<(), String>,
    ) {
        let edge = &self.edges[0];
        match self.made_by {
            None => edge.job.configure(edge.input.from, setting, set),
            Some(after) => edge.job.refuse(PlanError::NotAnOperator { setting, after }),
        }
    }
}

macro_rules! operator_settings {
    ($($header:tt)*) => {
        /// # Settings of the operator
        ///
        /// Each applies to the source, transformation or sink that was just added. After a
        /// partitioner, a union or a `clone` there is none, and the job is refused.
        ///
        /// ```
        /// let env = nutkin::StreamEnvironment::new().with_parallelism(2);
        /// env.from_range(0..10).name("numbers").uid("numbers-v1")
        ///     .map(|n| n + 1).name("next").start_new_chain()
        ///     .filter(|n| n % 2 == 0).name("even").max_parallelism(16)
        ///     .print().name("out").parallelism(1).disable_chaining();
        ///
        /// let plan = env.execution_plan()?;
        /// let chains: Vec<_> = plan.vertices().iter().map(|chain| &chain.name).collect();
        /// assert_eq!(chains, ["Source: numbers", "next -> even", "Sink: out"]);
        /// # Ok::<(), nutkin::Error>(())
        /// ```
        $($header)* {
            /// Names the operator in plans, results and errors.
            pub fn name(self, name: impl Into<String>) -> Self {
                let name = name.into();
                self.configure("name", |operator| operator.name = name)
            }

            /// Gives the operator an identity that no other operator of the job may have. Checkpoints keep
            /// its state under that.
            pub fn uid(self, uid: impl Into<String>) -> Self {
                let uid = uid.into();
                self.configure("uid", |operator| operator.uid = Some(uid))
            }

            /// Sets the number of the operator's subtasks.
            pub fn parallelism(self, subtasks: usize) -> Self {
                self.configure("parallelism", |operator| operator.parallelism = Some(subtasks))
            }

            /// Sets the number of the operator's key groups, which its parallelism may not exceed.
            pub fn max_parallelism(self, groups: usize) -> Self {
                self.configure("max_parallelism", |operator| operator.max_parallelism = Some(groups))
            }

            /// Runs the operator on threads of its own.
            pub fn disable_chaining(self) -> Self {
                self.configure("disable_chaining", |operator| operator.chaining = Chaining::Disabled)
            }

            /// Runs the operator on other threads than its input. Later operators may share them.
            pub fn start_new_chain(self) -> Self {
                self.configure("start_new_chain", |it| it.chaining = Chaining::StartsChain)
            }
        }
    };
}

operator_settings!(impl<T, M: crate::Mode> Flow<T, M>);
operator_settings!(impl DataSink);
operator_settings!(impl<T> super::sinks::Collected<T>);

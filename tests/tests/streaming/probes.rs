//! Records and sinks that tell a test what a job did with them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use nutkin::{BoxError, Context, Sink};

/// Counts the [`Token`]s that exist.
#[derive(Clone, Default)]
pub struct Census(Arc<[AtomicUsize; 3]>);

impl Census {
    pub fn token(&self) -> Token {
        let [made, alive, peak] = &*self.0;
        made.fetch_add(1, SeqCst);
        peak.fetch_max(alive.fetch_add(1, SeqCst).wrapping_add(1), SeqCst);
        Token(self.clone())
    }

    pub fn made(&self) -> usize {
        self.0[0].load(SeqCst)
    }

    pub fn alive(&self) -> usize {
        self.0[1].load(SeqCst)
    }

    pub fn peak(&self) -> usize {
        self.0[2].load(SeqCst)
    }
}

pub struct Token(Census);

impl Clone for Token {
    fn clone(&self) -> Self {
        self.0.token()
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.0[1].fetch_sub(1, SeqCst);
    }
}

/// A sink that notes its calls, other than `flush`, and can fail in one of them.
#[derive(Clone, Default)]
pub struct Calls {
    log: Arc<Mutex<Vec<&'static str>>>,
    fails_in: &'static str,
}

impl Calls {
    pub fn failing_in(call: &'static str) -> Self {
        Self { fails_in: call, ..Self::default() }
    }

    pub fn factory(&self) -> impl Fn() -> Self + use<> {
        let calls = self.clone();
        move || calls.clone()
    }

    pub fn log(&self) -> Vec<&'static str> {
        self.log.lock().unwrap().clone()
    }

    pub fn count(&self, call: &str) -> usize {
        self.log().iter().filter(|&&it| it == call).count()
    }

    fn note(&self, call: &'static str) -> Result<(), BoxError> {
        self.log.lock().unwrap().push(call);
        if call == self.fails_in { Err(format!("no {call} today").into()) } else { Ok(()) }
    }
}

impl<T> Sink<T> for Calls {
    fn open(&mut self, _: &Context) -> Result<(), BoxError> {
        self.note("open")
    }

    fn write(&mut self, _: T) -> Result<(), BoxError> {
        self.note("write")
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.note("finish")
    }

    fn commit(&mut self) -> Result<(), BoxError> {
        self.note("commit")
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.note("close")
    }
}

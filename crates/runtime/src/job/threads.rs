//! A cache of parked threads, shared by all jobs. Waking one is several times quicker than
//! starting one.

use std::thread;
use std::time::Duration;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use crate::BoxError;

/// How long a thread waits for more work before it ends.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// As much as a main thread has, because users' functions run here.
const STACK_BYTES: usize = 8 << 20;

type Task = Box<dyn FnOnce() + Send>;

/// The parked threads. The latest is used first, so that surplus ones expire.
static PARKED: Mutex<Vec<Sender<Task>>> = Mutex::new(Vec::new());

/// Runs `task` at once, on a thread that runs nothing else until it returns.
pub(crate) fn run_on_cached_thread(task: Task) -> Result<(), BoxError> {
    let parked = PARKED.lock().pop();
    if let Some(thread) = parked {
        thread.send(task).expect("a thread that was taken off the list waits for its task");
        return Ok(());
    }
    let builder = thread::Builder::new().name("nutkin".into()).stack_size(STACK_BYTES);
    match builder.spawn(|| work(task)) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("cannot start a thread: {error}").into()),
    }
}

fn work(first: Task) {
    let (me, tasks) = crossbeam_channel::bounded(1);
    let mut next = Some(first);
    while let Some(task) = next {
        task();
        PARKED.lock().push(me.clone());
        next = tasks.recv_timeout(KEEP_ALIVE).ok().or_else(|| {
            let mut parked = PARKED.lock();
            let listed = parked.iter().position(|thread| thread.same_channel(&me));
            let expired = listed.map(|index| parked.remove(index)).is_some();
            drop(parked);
            // Not being on the list means that a task is on its way.
            if expired { None } else { tasks.recv().ok() }
        });
    }
}

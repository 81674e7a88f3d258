//! Sends whole lines to standard output or a socket, as they come.

use std::io::{self, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use nutkin_runtime::operators::{ReaderGone, Sink};
use nutkin_runtime::{BoxError, Context, Record};
use parking_lot::Mutex;

use super::lines::LineEncoder;

/// Lines are gathered up to about this size, and written under one lock.
const BUFFER_BYTES: usize = 64 << 10;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How often a write to a server that does not read looks whether the job is stopping.
const STOP_CHECK: Duration = Duration::from_millis(100);

/// The stream that the subtasks of a sink share.
pub(crate) struct Outlet {
    /// `None` for standard output.
    address: Option<String>,
    /// The first subtask opens it for all, and the last one to close drops it.
    connection: Mutex<Weak<Mutex<Connection>>>,
    /// How many starts and restarts of the job it was last opened after.
    opened_in: AtomicU32,
}

struct Connection {
    socket: Option<TcpStream>,
    /// The header, once it has been sent.
    header: Option<Vec<u8>>,
}

impl Outlet {
    pub(crate) fn new(address: Option<String>) -> Arc<Self> {
        Arc::new(Self { address, connection: Mutex::default(), opened_in: 0.into() })
    }

    fn open(&self, start: u32) -> Result<Arc<Mutex<Connection>>, BoxError> {
        let mut shared = self.connection.lock();
        if let Some(connection) = shared.upgrade() {
            return Ok(connection);
        }
        // The subtasks that were quicker have all given up.
        if self.opened_in.swap(start, Ordering::Relaxed) == start {
            return Err(ReaderGone.into());
        }
        let socket = self.address.as_deref().map(connect).transpose();
        let socket = socket.map_err(|error| self.unwritable(error))?;
        let connection = Arc::new(Mutex::new(Connection { socket, header: None }));
        *shared = Arc::downgrade(&connection);
        Ok(connection)
    }

    fn unwritable(&self, cause: impl Into<BoxError>) -> BoxError {
        let cause = cause.into();
        match cause.downcast_ref().map_or(ErrorKind::Other, io::Error::kind) {
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => ReaderGone.into(),
            kind => {
                let name = self.address.as_deref().unwrap_or("standard output");
                io::Error::new(kind, format!("cannot write to {name}: {cause}")).into()
            }
        }
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let mut socket = Err(io::Error::other("the host has no address"));
    for address in address.to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(STOP_CHECK))?;
    Ok(socket)
}

impl Connection {
    fn send(&mut self, header: &[u8], lines: &[u8], context: &Context) -> io::Result<()> {
        match &self.header {
            Some(sent) if sent == header => {}
            Some(_) => return Err(io::Error::other("the records differ in their columns")),
            None => {
                self.header = Some(header.to_vec());
                self.write_all(header, context)?;
            }
        }
        self.write_all(lines, context)
    }

    fn write_all(&mut self, mut bytes: &[u8], context: &Context) -> io::Result<()> {
        let Some(socket) = &mut self.socket else {
            let mut stdout = io::stdout().lock();
            return stdout.write_all(bytes).and_then(|()| stdout.flush());
        };
        while !bytes.is_empty() {
            use ErrorKind::{Interrupted, TimedOut, WouldBlock};
            match socket.write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                Err(error) => return Err(error),
            }
            if !bytes.is_empty() && context.is_stopping() {
                // No other subtask may continue the line that was cut short.
                socket.shutdown(std::net::Shutdown::Write)?;
                return Err(ErrorKind::BrokenPipe.into());
            }
        }
        Ok(())
    }
}

/// One subtask's share of an [`Outlet`].
pub(crate) struct StreamSink<T> {
    /// Goes before each line.
    pub(crate) prefix: String,
    encoder: Box<dyn LineEncoder<T>>,
    outlet: Arc<Outlet>,
    open: Option<(Arc<Mutex<Connection>>, Context)>,
    lines: Vec<u8>,
    /// The end of the last whole line. An encoder that fails or panics leaves a part of one after it.
    whole: usize,
}

impl<T> StreamSink<T> {
    pub(crate) fn new(encoder: Box<dyn LineEncoder<T>>, outlet: Arc<Outlet>) -> Self {
        Self { prefix: String::new(), encoder, outlet, open: None, lines: Vec::new(), whole: 0 }
    }
}

impl<T: Record> Sink<T> for StreamSink<T> {
    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.open = Some((self.outlet.open(context.restarts() + 1)?, context.clone()));
        Ok(())
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.lines.extend_from_slice(self.prefix.as_bytes());
        let encoded = self.encoder.encode(&record, &mut self.lines);
        encoded.map_err(|error| self.outlet.unwritable(error))?;
        self.whole = self.lines.len();
        if self.whole < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        let whole = std::mem::take(&mut self.whole);
        let Some((connection, context)) = self.open.as_ref().filter(|_| whole > 0) else {
            return Ok(());
        };
        let sent = connection.lock().send(self.encoder.header(), &self.lines[..whole], context);
        self.lines.clear();
        sent.map_err(|error| self.outlet.unwritable(error))
    }

    /// What was written before a failure often explains it.
    fn close(&mut self) -> Result<(), BoxError> {
        // If lines are left, the job is stopping for another reason, which is the one to report.
        let _ = self.flush();
        self.open = None;
        Ok(())
    }
}

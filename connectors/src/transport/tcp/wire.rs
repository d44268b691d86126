//! One connection's bytes, with or without TLS.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;

use rustls::Connection;
use socket2::SockRef;

/// A connection. It waits just as its socket does, and fails with `WouldBlock` likewise.
pub struct Wire<S = TcpStream> {
    pub socket: S,
    tls: Option<Box<RefCell<Connection>>>,
}

impl<S: AsFd> Wire<S> {
    pub fn new(socket: S, tls: Option<Connection>) -> Self {
        Self { socket, tls: tls.map(|tls| Box::new(tls.into())) }
    }

    /// The same connection, with its socket in another form.
    pub fn convert<T>(self, convert: impl FnOnce(S) -> io::Result<T>) -> io::Result<Wire<T>> {
        Ok(Wire { socket: convert(self.socket)?, tls: self.tls })
    }

    /// The system's socket, which knows of bytes that an event loop may not have heard of yet.
    pub fn bare(&self) -> SockRef<'_> {
        SockRef::from(&self.socket)
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Completes the TLS handshake, if there is one.
    pub fn handshake(&self) -> io::Result<()> {
        let Some(tls) = &self.tls else { return Ok(()) };
        let mut tls = tls.borrow_mut();
        while tls.is_handshaking() {
            tls.complete_io(&mut &*self.bare())?;
        }
        Ok(())
    }

    /// Tells the peer that nothing more will come.
    pub fn end(mut self: &Self) -> io::Result<()> {
        self.tls.iter().for_each(|tls| tls.borrow_mut().send_close_notify());
        // The peer loses nothing if this last word does not fit.
        let _ = self.flush();
        self.bare().shutdown(Shutdown::Write)
    }

    fn read_plaintext(&self, tls: &mut Connection, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // No record counts on the strength of a clean close, so a missing close_notify is harmless.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                outcome => return outcome,
            }
            // Repeats an earlier failure, which would otherwise pass for silence.
            tls.process_new_packets().map_err(io::Error::other)?;
            tls.read_tls(&mut &*self.bare())?;
            let _ = tls.process_new_packets();
        }
    }
}

impl<S: AsFd> Read for &Wire<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &self.tls else { return (&*self.bare()).read(buffer) };
        let tls = &mut tls.borrow_mut();
        let mut count = self.read_plaintext(tls, buffer)?;
        // The engine does better with one large piece than with each TLS record alone.
        while (1..buffer.len()).contains(&count)
            && let Ok(more @ 1..) = self.read_plaintext(tls, &mut buffer[count..])
        {
            count += more;
        }
        Ok(count)
    }
}

impl<S: AsFd> Write for &Wire<S> {
    /// Bytes that TLS has taken are on their way only after a flush.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        match &self.tls {
            Some(tls) => tls.borrow_mut().writer().write(bytes),
            None => (&*self.bare()).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let Some(tls) = &self.tls else { return Ok(()) };
        let mut tls = tls.borrow_mut();
        while tls.wants_write() {
            tls.write_tls(&mut &*self.bare())?;
        }
        Ok(())
    }
}

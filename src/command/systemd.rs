//! Telling systemd how the run stands, as sd_notify(3) describes.

use std::ffi::OsStr;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{env, io, thread};

use deciban::{Control, Phase};
use sd_notify::NotifyState;

use super::log::{self, Level};

/// How long a manager that is not reading may hold the run up.
const PATIENCE: Duration = Duration::from_secs(1);
const CHECKS_A_TIMEOUT: u32 = 4;

/// The service manager that started this process.
pub struct Systemd {
    socket: UnixDatagram,
    address: SocketAddr,
}

impl Systemd {
    /// The manager that `$NOTIFY_SOCKET` names, if any. Its watchdog is fed while `control` has a heartbeat.
    pub fn attach(control: Control) -> Option<Arc<Self>> {
        let name = env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty())?;
        let open = || {
            let systemd = Arc::new(Self { socket: UnixDatagram::unbound()?, address: address_of(&name)? });
            systemd.socket.set_write_timeout(Some(PATIENCE))?;
            if let Some(timeout) = sd_notify::watchdog_enabled().filter(|timeout| !timeout.is_zero()) {
                let systemd = systemd.clone();
                thread::Builder::new().name("watchdog".into()).spawn(move || systemd.feed(&control, timeout))?;
            }
            Ok(systemd)
        };
        open().inspect_err(warn_once).ok()
    }

    /// Says that the run has moved on to `phase`.
    pub fn entered(&self, phase: Phase) {
        match phase {
            Phase::Starting => {}
            Phase::Running => self.send([NotifyState::Ready]),
            Phase::Reloading => {
                self.send([NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()))
            }
            Phase::Stopping => self.send([NotifyState::Stopping]),
        }
    }

    fn feed(&self, control: &Control, timeout: Duration) {
        let mut last = None;
        loop {
            thread::sleep(timeout / CHECKS_A_TIMEOUT);
            let heartbeat = control.status().heartbeat;
            if std::mem::replace(&mut last, heartbeat) != heartbeat {
                self.send([NotifyState::Watchdog]);
            }
        }
    }

    fn send<'a>(&self, states: impl IntoIterator<Item = NotifyState<'a>>) {
        let message: String = states.into_iter().map(|state| format!("{state}\n")).collect();
        let _ = self.socket.send_to_addr(message.as_bytes(), &self.address).inspect_err(warn_once);
    }
}

/// `sd_notify::notify` takes only paths, and containers are often given an abstract name.
fn address_of(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}

fn warn_once(error: &io::Error) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| log::line(Level::Warning, &format!("cannot write to $NOTIFY_SOCKET: {error}")));
}

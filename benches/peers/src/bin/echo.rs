//! A plain TCP echo server on loopback: the least latency that any server could have.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};

fn main() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    eprintln!("source echo: listening on {}", listener.local_addr()?);
    let (mut client, _) = listener.accept()?;
    client.set_nodelay(true)?;
    let mut buffer = [0; 1 << 16];
    loop {
        match client.read(&mut buffer)? {
            0 => return Ok(()),
            length => client.write_all(&buffer[..length])?,
        }
    }
}

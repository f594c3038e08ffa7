//! Tells a lack of this host's resources from a failure of the receiver or the network.

use std::io;
use std::net::{IpAddr, Ipv6Addr, UdpSocket};
use std::os::unix::net::UnixDatagram;

use libc::{EADDRINUSE, EADDRNOTAVAIL, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};

/// More than a lookup opens, because other threads may have closed some since it failed.
const MIN_FREE_DESCRIPTORS: usize = 8;

/// Returns a copy of `error` if it means no file descriptor, memory, epoll watch or ephemeral port.
pub fn find_exhaustion(error: &io::Error) -> Option<io::Error> {
    let is_exhaustion =
        |code: &i32| matches!(*code, EMFILE | ENFILE | ENOMEM | ENOBUFS | ENOSPC | EADDRINUSE | EADDRNOTAVAIL);
    error.raw_os_error().filter(is_exhaustion).map(io::Error::from_raw_os_error)
}

/// Fails if this process has fewer than `MIN_FREE_DESCRIPTORS` free file descriptors.
pub fn check_free_descriptors() -> io::Result<()> {
    let sockets: io::Result<Vec<_>> = (0..MIN_FREE_DESCRIPTORS).map(|_| UnixDatagram::unbound()).collect();
    sockets.err().as_ref().and_then(find_exhaustion).map_or(Ok(()), Err)
}

/// False for an IPv6 address to which this host has no route or source address. Dialling it can fail with
/// `EADDRNOTAVAIL`, which would be taken for port exhaustion and deferred forever. Its error would also hide that of the
/// name's IPv4 address.
pub fn is_routable(address: IpAddr) -> bool {
    if address.to_canonical().is_ipv4() {
        return true;
    }
    // Connecting a UDP socket selects a route and sends nothing.
    match UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)) {
        Ok(socket) => socket.connect((address, 443)).is_ok(),
        Err(error) => error.raw_os_error() != Some(EADDRNOTAVAIL) && find_exhaustion(&error).is_some(),
    }
}

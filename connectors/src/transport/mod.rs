//! Transports: files, standard streams and sockets.

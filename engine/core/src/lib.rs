//! Deciban's core: a pipeline as a synchronous state machine.

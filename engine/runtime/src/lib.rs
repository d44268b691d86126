//! Deciban's runtime: the workers, and the traits of sources, sinks and formats.

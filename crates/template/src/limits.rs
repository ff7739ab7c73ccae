//! What one run may spend.

/// The limits hold for all that one [`Run`](crate::Run) executes, together.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A step is an action, a call, a turn of a loop, or as much work on text, lists and maps.
    pub steps: u64,
    /// How deep templates may call each other.
    pub depth: usize,
    /// Bytes of output.
    pub output: usize,
    /// Bytes that the values made by templates may hold at one time.
    pub memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 10_000_000, depth: 1000, output: 64 << 20, memory: 128 << 20 }
    }
}

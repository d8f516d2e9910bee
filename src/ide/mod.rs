//! Editor features, as methods of [`Analysis`](crate::check::Analysis). They use byte offsets and
//! spans, and are independent of the language server protocol.

mod completion;
mod hover;
mod navigation;

pub use completion::CompletionKind;
pub use hover::Hover;
pub use navigation::DocumentSymbol;

//! One system on several processes (nodes), with the results of a single process.
//!
//! Every node has the name and template of every agent, and serves every `spawn`, `stop` and
//! directory request, so these stay identical on all nodes. A node runs only its local agents.
//! Messages and events are sorted by the logical time that they would have in a single process,
//! never by their order of arrival.

mod barrier;
mod coordinator;
mod gateway;
pub mod nats;
mod node;
mod peers;
mod placement;
mod protocol;
mod remote_environment;
mod routing;
mod sequencer;

pub use coordinator::{OutputOptions, OutputSink};
pub use gateway::Gateway;
pub use node::Node;
pub use peers::{NodeFault, NodeLink};
pub use placement::Placement;
pub use protocol::NodeFrame;

//! The frames that nodes exchange, and their encoding.
//!
//! Invariant: decoding is a pure function that never panics, and takes memory in proportion to
//! its input. The receiver validates file and environment numbers against its system.

mod terms;

use serde::{Deserialize, Serialize};

use crate::agent::{AbortReason, Halt, Message, PendingEnvelope, Recipient};
use crate::diagnostic::{Diagnostic, Label, Severity, SourceMap, Span};
use crate::system::{AgentId, LogicalTime, MessageSource, Stage};
use crate::term::{Symbol, Term};

/// One unit of communication between two nodes.
#[derive(Debug, PartialEq)]
pub struct NodeFrame(pub(super) FrameBody);

/// A frame decoding error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct FrameError(&'static str);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum FrameBody {
    /// The sender has finished all work before this time, and waits for its turn.
    Reached(LogicalTime),
    /// The sender has loaded a program. All nodes must load it, so that file numbers agree.
    Loaded(ProgramLoad),
    /// A call of the environment with this index.
    Call(usize, EnvironmentCall),
    Response(CallResult, Vec<WireEvent>),
    Barrier(Box<BarrierMessage>),
    /// Bytes for the coordinator protocol. They follow the tag unencoded.
    Report(#[serde(skip)] Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ProgramLoad {
    pub(super) time: LogicalTime,
    pub(super) file: String,
    pub(super) digest: [u8; 32],
}

/// A call of a remote environment. In `Register` and `Perform`, the `String` is the agent's name.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum EnvironmentCall {
    Register(AgentId, String),
    Perform(AgentId, String, #[serde(with = "terms")] Term),
    Tick { round: u64, is_idle: bool },
    Edit(#[serde(with = "terms")] Term),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum CallResult {
    Done,
    /// The tick returned `Activity::Busy`.
    Busy,
    Returned {
        #[serde(with = "terms")]
        result: Term,
        is_never_wrapped: bool,
    },
    Rejected(String),
    Fault(String),
}

/// An environment event, with its receiver (`None` for all agents).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WireEvent(pub(super) Option<AgentId>, #[serde(with = "terms")] pub(super) Term);

/// A node's result for one stage. A node continues only after it has the results of all nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BarrierMessage {
    pub(super) round: u64,
    pub(super) stage: Stage,
    pub(super) abort: Option<(LogicalTime, WireHalt)>,
    /// Each with the time of the call that raised it, and the index of its environment.
    pub(super) events: Vec<(LogicalTime, usize, WireEvent)>,
    pub(super) messages: Vec<OrderedEnvelope>,
    /// The modules that another node has addressed, and that do not exist.
    pub(super) missing_modules: Vec<String>,
    pub(super) is_busy: bool,
    /// The first round in which the node is known to have work.
    pub(super) next_active_round: Option<u64>,
    pub(super) has_report: bool,
    pub(super) is_interrupted: bool,
}

/// A message with its sort key among the messages of a round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct OrderedEnvelope {
    pub(super) source: MessageSource,
    pub(super) sequence: usize,
    #[serde(with = "WireEnvelope")]
    pub(super) envelope: PendingEnvelope,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Recipient")]
enum WireRecipient {
    Module(#[serde(with = "terms")] Term),
    Broadcast,
    System,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "PendingEnvelope")]
struct WireEnvelope {
    #[serde(with = "WireRecipient")]
    receiver: Recipient,
    #[serde(with = "terms::message")]
    message: Message,
    loss_span: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WireDiagnostic {
    is_error: bool,
    code: String,
    message: String,
    labels: Vec<(Span, String)>,
    help: Option<String>,
}

impl From<Diagnostic> for WireDiagnostic {
    fn from(Diagnostic { severity, code, message, labels, help }: Diagnostic) -> WireDiagnostic {
        let labels = labels.into_iter().map(|label| (label.span, label.text)).collect();
        WireDiagnostic {
            is_error: severity == Severity::Error,
            code: code.into(),
            message,
            labels,
            help,
        }
    }
}

impl WireDiagnostic {
    /// Omits the labels whose span is in none of `files`.
    pub(super) fn into_diagnostic(self, files: &SourceMap) -> Diagnostic {
        let WireDiagnostic { is_error, code, message, labels, help } = self;
        let labels = labels.into_iter().map(|(span, text)| Label { span, text });
        Diagnostic {
            severity: if is_error { Severity::Error } else { Severity::Warning },
            code: Symbol::new(&code).as_str(),
            message,
            labels: labels.filter(|label| is_known_span(label.span, files)).collect(),
            help,
        }
    }
}

pub(super) fn is_known_span(span: Span, files: &SourceMap) -> bool {
    (span.file.0 as usize) < files.count()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum WireHalt {
    Interrupted,
    Aborted(String, WireDiagnostic),
}

impl From<&Halt> for WireHalt {
    fn from(halt: &Halt) -> WireHalt {
        if halt.is_interruption() {
            return WireHalt::Interrupted;
        }
        WireHalt::Aborted(halt.to_string(), halt.diagnostic().into())
    }
}

impl WireHalt {
    pub(super) fn into_halt(self, files: &SourceMap) -> Box<Halt> {
        let WireHalt::Aborted(text, wire_diagnostic) = self else { return Halt::from_interrupt() };
        let diagnostic = Box::new(wire_diagnostic.into_diagnostic(files));
        Box::new(Halt {
            span: diagnostic.get_span(),
            reason: AbortReason::Formatted { text, diagnostic },
        })
    }
}

impl NodeFrame {
    pub fn from_bytes(bytes: &[u8]) -> Result<NodeFrame, FrameError> {
        match postcard::take_from_bytes(bytes).map_err(|_| FrameError("the encoding is invalid"))? {
            (FrameBody::Report(_), rest) => Ok(NodeFrame(FrameBody::Report(rest.into()))),
            (_, [_, ..]) => Err(FrameError("the frame has trailing bytes")),
            (FrameBody::Barrier(barrier), _)
                if !barrier.messages.iter().all(OrderedEnvelope::is_valid) =>
            {
                Err(FrameError("a message is not ground, or its sender is not an atom"))
            }
            (body, _) => Ok(NodeFrame(body)),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        // Serialising a frame cannot fail, and a peer would reject empty bytes.
        let mut bytes = postcard::to_vec(&self.0).unwrap_or_default();
        if let FrameBody::Report(report) = &self.0 {
            bytes.extend_from_slice(report);
        }
        bytes
    }
}

impl OrderedEnvelope {
    fn is_valid(&self) -> bool {
        let OrderedEnvelope { envelope, .. } = self;
        !matches!(&envelope.receiver, Recipient::Module(name) if !name.is_ground())
            && envelope.message.get_sender().as_atom().is_some()
            && envelope.message.0.iter().all(Term::is_ground)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::diagnostic::FileId;
    use crate::term::Atom;

    fn create_barrier_frame(content: Term) -> NodeFrame {
        let message = Message::new(Atom::new("ada"), Term::atom("inform"), content);
        let loss_span = Some(Span::new(FileId(1), 2..3));
        let envelope =
            PendingEnvelope { receiver: Recipient::Module(Term::atom("bob")), message, loss_span };
        let time = LogicalTime::new(Stage::Cycles, AgentId(3));
        NodeFrame(FrameBody::Barrier(Box::new(BarrierMessage {
            messages: vec![OrderedEnvelope {
                source: MessageSource::Gateway,
                sequence: 7,
                envelope,
            }],
            events: vec![(time, 0, WireEvent(None, Term::Variable(2)))],
            abort: Some((time, WireHalt::from(&*Halt::from_interrupt()))),
            ..BarrierMessage::default()
        })))
    }

    fn create_mixed_term() -> Term {
        let big = Term::big(dashu::integer::IBig::from(i128::MIN));
        let items = [big, Term::Float(0.1), Term::Integer(-3), Term::atom("é\n"), Term::atom("")];
        Term::compound(Symbol::new("f"), [Term::list(items), Term::NIL])
    }

    #[test]
    fn long_and_deep_terms_round_trip() {
        let deep = (0..50_000).fold(create_mixed_term(), |term, number| {
            Term::compound(Symbol::PLUS, [term, number.into()])
        });
        let frame =
            create_barrier_frame(Term::list_with_tail((0..100_000).map(Term::Integer), deep));
        assert!(NodeFrame::from_bytes(&frame.to_bytes()) == Ok(frame));
    }

    #[test]
    fn decode_rejects_invalid_frames() {
        for content in [Term::Variable(0), Term::Float(f64::NAN)] {
            assert!(NodeFrame::from_bytes(&create_barrier_frame(content).to_bytes()).is_err());
        }
        let edit = NodeFrame(FrameBody::Call(0, EnvironmentCall::Edit(Term::Variable(u32::MAX))));
        assert!(NodeFrame::from_bytes(&edit.to_bytes()).is_err());
        let encoded = create_barrier_frame(create_mixed_term()).to_bytes();
        assert!((0..encoded.len()).all(|end| NodeFrame::from_bytes(&encoded[..end]).is_err()));
        assert!(NodeFrame::from_bytes(&[&encoded[..], &[0]].concat()).is_err());
    }

    proptest! {
        #![proptest_config(crate::term::tests::create_seeded_config(3_000))]

        #[test]
        fn corrupted_frame_is_rejected_or_round_trips(
            changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
        ) {
            let mut bytes = create_barrier_frame(create_mixed_term()).to_bytes();
            changes.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
            if let Ok(frame) = NodeFrame::from_bytes(&bytes) {
                prop_assert_eq!(NodeFrame::from_bytes(&frame.to_bytes()), Ok(frame));
            }
        }
    }
}

//! Fuzzes the frames that a node receives from its peer, and the messages of external clients.
//!
//! The system is always `tests/fixtures/town`, on two nodes. The first byte of an input selects the
//! node, tracing and the placement. Frames and JSON messages follow, each after a [`SEPARATOR`].

use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use duapl::internal::distributed::{
    Gateway, Node, NodeFault, NodeFrame, NodeLink, OutputOptions, OutputSink,
};
use duapl::program::InMemory;
use duapl::runtime::{Project, Setup, Stop};
use duapl::{Observer, Record, SourceMap};

use super::FuzzTarget;
use super::limiter::{LIMITS, RunLimiter};

pub const TARGET: FuzzTarget = FuzzTarget {
    generate_seeds: |_| (0..8).step_by(2).flat_map(record_seeds).collect(),
    check_input,
};

const SEPARATOR: &[u8] = b"\xfe\xfd\n";
const CLIENT_MESSAGE: &[u8] =
    br#"{"from":"guide","to":"mayor","performative":"request","content":[1,"a"]}"#;

static TOWN: LazyLock<Project> = LazyLock::new(|| {
    macro_rules! include_files {
        ($($name:literal),*) => { [$(($name, include_str!(concat!("../../fixtures/town/", $name)))),*] };
    }
    let files = include_files!(
        "main.mas",
        "aide.2apl",
        "citizen.2apl",
        "clerk.3apl",
        "guest.2apl",
        "mayor.2apl",
        "edits.pl"
    );
    let mut project = Project::load(InMemory::from_iter(files), "main.mas".as_ref());
    project.load_edits("edits.pl".as_ref());
    project
});

fn check_input(input: &[u8]) {
    let Some((options, mut rest)) = input.split_first() else { return };
    let ((frames, inbox), mut messages) = (channel(), Vec::new());
    while let Some(start) = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        rest = &rest[start + SEPARATOR.len()..];
        let chunk = &rest[..rest
            .windows(SEPARATOR.len())
            .position(|window| window == SEPARATOR)
            .unwrap_or(rest.len())];
        if chunk.starts_with(b"{") {
            messages.push(chunk.to_vec());
            continue;
        }
        if let Ok(frame) = NodeFrame::from_bytes(chunk) {
            assert_eq!(NodeFrame::from_bytes(&frame.to_bytes()), Ok(frame));
        }
        frames.send(chunk.to_vec()).unwrap();
    }
    drop(frames);
    run_node(*options, inbox, Vec::new(), messages);
}

/// Returns the input that each node receives in a successful run.
fn record_seeds(options: u8) -> Vec<Vec<u8>> {
    let [
        (to_first, first),
        (to_second, second),
        (copies_first, received_first),
        (copies_second, received_second),
    ] = std::array::from_fn(|_| channel());
    std::thread::scope(|scope| {
        scope
            .spawn(move || run_node(options | 1, second, vec![to_first, copies_first], Vec::new()));
        let stop =
            run_node(options, first, vec![to_second, copies_second], vec![CLIENT_MESSAGE.into()]);
        assert!(!matches!(stop, Stop::Aborted(_)), "{stop:?}");
    });
    let input = |(received, options): (Receiver<Vec<u8>>, u8)| {
        Vec::from_iter([vec![options], CLIENT_MESSAGE.into()].into_iter().chain(received))
            .join(SEPARATOR)
    };
    [(received_first, options), (received_second, options | 1)].map(input).into()
}

fn run_node(
    options: u8,
    inbox: Receiver<Vec<u8>>,
    senders: Vec<Sender<Vec<u8>>>,
    messages: Vec<Vec<u8>>,
) -> Stop {
    let (node_index, sink) = (usize::from(options & 1), &mut RunLimiter::new());
    let mut placement = TOWN.place(&["a".into(), "b".into()], node_index).unwrap();
    if options & 4 != 0 {
        placement.agents.reverse();
    }
    let system = TOWN.start_part(&Setup::default(), &placement, &mut Vec::new()).unwrap();
    let node = &mut Node::new(
        system,
        placement,
        Box::new(ChannelLink { peer_index: 1 - node_index, inbox, senders }),
    );
    node.set_external_clients(&["guide".into()]);
    let output_options = OutputOptions { log: false, trace: options & 2 != 0, state: true };
    let mut client = MockGateway(messages);
    let gateway = (node_index == 0).then_some(&mut client as &mut dyn Gateway);
    let stop = node.run_to_completion(LIMITS, output_options, gateway, sink).stop;
    if let Stop::Aborted(halt) = &stop {
        halt.diagnostic().render(node.get_system().files(), false);
    }
    stop
}

struct ChannelLink {
    peer_index: usize,
    inbox: Receiver<Vec<u8>>,
    senders: Vec<Sender<Vec<u8>>>,
}

impl NodeLink for ChannelLink {
    fn send_frame(&mut self, _: usize, frame: Vec<u8>) {
        self.senders.iter().for_each(|sender| _ = sender.send(frame.clone()));
    }

    fn receive_frame(&mut self) -> Result<(usize, Vec<u8>), NodeFault> {
        Ok((
            self.peer_index,
            self.inbox.recv().map_err(|_| NodeFault::Lost("the channel is closed".into()))?,
        ))
    }
}

struct MockGateway(Vec<Vec<u8>>);

impl Gateway for MockGateway {
    fn receive_input(
        &mut self,
        _: Duration,
        accept_message: &mut dyn FnMut(&[u8]) -> Result<(), String>,
    ) -> bool {
        self.0.pop().map(|message| accept_message(&message)).is_some()
    }

    fn send_output(&mut self, _: &str, _: serde_json::Value) {}
}

impl OutputSink for RunLimiter {
    fn write_log(&mut self, _: &str) {}

    fn write_output(&mut self, record: &Record, files: &SourceMap) {
        self.observe(record, files);
    }

    fn write_trace(&mut self, _: u64, _: &str) {}

    fn finish_round(&mut self, _: u64, is_waiting: bool) -> bool {
        !is_waiting
    }
}

//! A peer with a good certificate that sends nonsense.

use super::*;
use futures_util::StreamExt;
use pampero_proto::v1::envelope::Content;
use pampero_proto::v1::link_client::LinkClient;
use pampero_proto::v1::{self, Envelope, Frame, Hello};
use prost::Message;
use tonic::metadata::MetadataValue;

/// That of a share's first placement.
const FIRST_EPOCH: u64 = 2;

fn nonsense(rng: &mut fastrand::Rng) -> Envelope {
    let number = |rng: &mut fastrand::Rng| [0, 1, rng.u64(..9999), rng.u64(..), u64::MAX][rng.usize(..5)];
    let task = |rng: &mut fastrand::Rng| if rng.u8(..20) == 0 { rng.u32(..) } else { rng.u32(..6) };
    let bytes = |rng: &mut fastrand::Rng, count| Vec::from_iter((0..count).map(|_| rng.u8(..)));
    let content = match rng.u8(..9) {
        // A seed, and then one anchored tuple of one value of one byte.
        0 => Content::Tuples(v1::Tuples {
            batch: [bytes(rng, 8), vec![1, 0, 0, 4], bytes(rng, 1)].concat(),
            position: number(rng),
        }),
        1 => {
            let size = [0, 8, 40][rng.usize(..3)];
            Content::Tuples(v1::Tuples { batch: bytes(rng, size), position: number(rng) })
        }
        2 => Content::Mark(v1::Mark { ended: false, drained: rng.bool() }),
        3 => Content::Credit(v1::Credit { position: number(rng), allowance: number(rng) as u32 }),
        4 => {
            let size = [0, 5, 16, 32][rng.usize(..4)];
            Content::Acks(v1::Acks { roots_and_edges: bytes(rng, size) })
        }
        5 => Content::Fails(v1::Fails {
            roots: vec![number(rng)],
            rejection: rng.bool().then(|| v1::Rejection { by: task(rng), error: String::new() }),
        }),
        6 => Content::ResetTimeouts(v1::Roots { roots: vec![number(rng)] }),
        7 => Content::Outage(v1::Outage { of: task(rng), ongoing: rng.bool() }),
        _ => Content::PeerLost(v1::PeerLost {}),
    };
    Envelope {
        from: task(rng),
        to: task(rng),
        attempt: 0,
        content: Some(content).filter(|_| rng.u8(..50) > 0),
    }
}

#[test]
fn malformed_frames_end_their_link_and_not_the_worker() {
    let cluster = secured(&[]);
    let topology = cluster.run_fixture(&[]);
    let (security, rng) = (as_worker_of(&cluster, id(&topology)), &mut fastrand::Rng::with_seed(3));
    let hello = Hello {
        protocol: 1,
        topology_id: id(&topology).to_owned(),
        from: 0,
        from_epoch: FIRST_EPOCH,
        to: 1,
        to_epoch: FIRST_EPOCH,
    };
    // The real peer would take the link back at once.
    signal(pids(&topology)[0], rustix::process::Signal::STOP);
    block_on(async {
        let line = net::connect(
            &worker_address(&topology, 1),
            &security,
            Expect::WorkerOf(hello.topology_id.clone()),
        )
        .await
        .unwrap();
        for _ in 0..300 {
            let frame = Frame { envelopes: (0..4).map(|_| nonsense(rng)).collect() };
            let mut request = tonic::Request::new(futures_util::stream::iter([frame]));
            request
                .metadata_mut()
                .insert_bin("pampero-hello-bin", MetadataValue::from_bytes(&hello.encode_to_vec()));
            LinkClient::new(line.clone()).exchange(request).await.unwrap().into_inner().count().await;
        }
    });
    signal(pids(&topology)[0], rustix::process::Signal::CONT);
    cluster.wait_for_flow();
    assert_eq!(pids(&cluster.until("fixture", |it| it["status"] == "active"))[1], pids(&topology)[1]);
    let log = cluster.run(&["logs", "fixture", "--worker=1"]).ok().out;
    assert!(log.contains("dropping a link") && !log.contains("panicked"), "{log}");
}

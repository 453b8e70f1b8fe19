use super::lab::*;
use crate::rig::*;
use etcd_client::{AlarmAction, AlarmOptions, AlarmType, Client, CompactionOptions, DeleteOptions};

#[test]
fn daemons_use_the_members_that_are_left_and_sit_out_a_restart_of_all() {
    let mut lab = Lab::running(1, &[]);
    let before = pids(&lab.active(|_| true));
    // So long a label is refused without asking any name server.
    lab.etcd_flag =
        format!("--etcd=http://{}.invalid:2379,{}", "gone".repeat(20), lab.etcd_urls[1..].join(","));
    kill(&mut lab.members[0]);
    kill(&mut lab.supervisors[0]);
    lab.start_supervisor(0, &[]);
    lab.wait_for_daemons();
    lab.run(&["deactivate", "chaos"]).ok();
    lab.until("chaos", |it| it["status"] == "inactive");
    lab.run(&["activate", "chaos"]).ok();
    lab.wait_for_flow();

    lab.members[1..].iter_mut().for_each(kill);
    wait_for("nimbus to stand down", || lab.run(&["list"]).err.contains("cannot use etcd").then_some(()));
    lab.wait_for_flow();
    (0..3).for_each(|number| lab.start_member(number));
    lab.wait_for_daemons();
    assert_eq!(pids(&lab.active(|_| true)), before);
    lab.assert_nothing_lost_or_repeated();
}

#[test]
fn a_worker_resumes_from_its_supervisors_memory_while_etcd_is_down() {
    let mut lab = Lab::running(1, &[]);
    lab.wait_for_saved_positions();
    let worker = pids(&lab.active(|_| true))[0];
    lab.members.iter_mut().for_each(kill);
    signal(worker, rustix::process::Signal::KILL);
    wait_until_dead(worker);
    lab.wait_for_flow();
    (0..3).for_each(|number| lab.start_member(number));
    lab.wait_for_daemons();
    lab.assert_resumed_with_nothing_lost();
}

#[tokio::test]
async fn a_full_etcd_is_named_and_daemons_recover_once_it_is_compacted() {
    let lab = Lab::running(1, &[]);
    let before = pids(&lab.active(|_| true));
    let mut etcd = Client::connect([&lab.etcd_urls[0]], None).await.unwrap();
    while !etcd
        .put("filler", vec![0; 500_000], None)
        .await
        .is_err_and(|why| why.to_string().contains("space exceeded"))
    {}
    lab.wait_for_flow();
    lab.run(&["activate", "chaos"]).ok();
    lab.run(&["kill", "chaos"]).refused(1, &["database space exceeded", "alarm disarm"]);
    lab.wait_for_flow();

    let deleted = etcd.delete("filler", Some(DeleteOptions::new())).await.unwrap();
    etcd.compact(deleted.header().unwrap().revision(), Some(CompactionOptions::new().with_physical()))
        .await
        .unwrap();
    for url in &lab.etcd_urls {
        let mut member = Client::connect([url], None).await.unwrap();
        while member.status().await.unwrap().db_size() > 1_000_000 {
            member.defragment().await.unwrap();
        }
    }
    for alarm in etcd.alarm(AlarmAction::Get, AlarmType::None, None).await.unwrap().alarms() {
        let mut member = AlarmOptions::new();
        member.with_member(alarm.member_id());
        etcd.alarm(AlarmAction::Deactivate, AlarmType::Nospace, Some(member)).await.unwrap();
    }
    lab.wait_for_daemons();
    assert_eq!(pids(&lab.active(|_| true)), before);
    lab.assert_nothing_lost_or_repeated();
}

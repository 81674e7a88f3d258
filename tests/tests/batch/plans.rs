//! The plan, its visitors, and the optimizer's choices.

use nutkin::plan::{Operator, OperatorId, Visitor};
use nutkin::{BatchEnvironment, NamedKey};
use nutkin_tests::{collect, run};

use crate::env;

/// A loop with a cached join, then a fork that needs a buffer, and a total sort.
fn showcase() -> BatchEnvironment {
    let env = env(2).with_memory_budget(1 << 30);
    let links = env.generate(5_000_000, |i| (i % 1000, i)).name("links");
    let ranks = env.generate(1000, |i| (i, 1u64)).name("ranks").iterate(10, |ranks| {
        let sent =
            ranks.key_by(|it| it.0).join(links.key_by(|it| it.0), |rank, link| (link.1, rank.1));
        sent.key_by(|it| it.0).sum(|it| &mut it.1)
    });
    let highest = ranks.clone().key_by(|_| ()).max(|it| it.1);
    ranks
        .map_with_set(highest, |rank, highest| rank.1 * 100 / highest[0].1)
        .key_by(|n| *n)
        .sort()
        .print();
    env
}

#[test]
fn the_optimised_and_the_unoptimised_plan_render_in_every_form() {
    let plan = showcase().optimized_plan().unwrap();
    insta::assert_snapshot!("optimised_text", plan.job_graph().to_text());
    insta::assert_snapshot!("optimised_mermaid", plan.job_graph().to_mermaid());
    insta::assert_snapshot!("unoptimised_text", plan.original().to_text());
    insta::assert_snapshot!("unoptimised_mermaid", plan.original().to_mermaid());
    assert_eq!((plan.data_sources().count(), plan.data_sinks().count()), (2, 1));

    for (json, nodes) in [
        (plan.job_graph().to_json(), plan.nodes().count()),
        (plan.original().to_json(), plan.original().operators().len()),
    ] {
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        let outer = json["nodes"].as_array().unwrap();
        let iteration = outer.iter().find(|node| node["type"] == "bulk_iteration").unwrap();
        let body = iteration["step_function"].as_array().unwrap();
        assert_eq!(outer.len() + body.len(), nodes);
        assert!(body.iter().any(
            |it| it["id"] == iteration["partial_solution"] && it["pact"] == "Partial Solution"
        ));
        assert!(
            body.iter().any(|it| it["pact"] == "Join" && it["predecessors"][1]["side"] == "second")
        );
        assert_eq!(
            [&outer[0]["type"], &outer[0]["pact"], &outer[0]["parallelism"]],
            ["source", "Data Source", "2"]
        );
    }
}

#[test]
fn an_operator_shared_by_two_sinks_runs_once_and_one_without_a_sink_never() {
    let env = env(2);
    let shared = env.from_range(0..10).map(|n| n).name("shared");
    shared.clone().for_each(drop);
    shared.clone().for_each(drop);
    let _unused = shared.map(|_| -> u8 { panic!("it ran") });
    let result = run(&env).unwrap();
    assert_eq!((result.operators.len(), result.operator("shared").unwrap().records_in()), (4, 10));
}

#[test]
fn a_visitor_can_prune_and_goes_to_any_depth() {
    #[derive(Default)]
    struct Trace(Vec<String>);

    impl Visitor for Trace {
        fn pre_visit(&mut self, _: OperatorId, operator: &Operator) -> bool {
            self.0.push(format!("<{}", operator.name));
            operator.name != "wall"
        }

        fn post_visit(&mut self, _: OperatorId, operator: &Operator) {
            self.0.push(format!("{}>", operator.name));
        }
    }
    let env = env(2).with_job_name("deep");
    let deep = (0..100_000).fold(env.from_range(0..1).parallelism(9), |it, _| it.map(|n| n));
    deep.map(|n| n).name("wall").union(env.from_range(0..1).name("in")).print().name("out");
    let plan = env.plan();
    assert_eq!(plan.accept(Trace::default()).0, ["<out", "<wall", "<in", "in>", "out>"]);
    assert_eq!(
        (plan.maximum_parallelism(), plan.parallelism, plan.job_name.as_str()),
        (9, 2, "deep")
    );
    assert_ne!(plan.job_id, crate::env(2).plan().job_id);
    assert_eq!(env.execution_plan().unwrap().stream_graph().nodes().len(), 100_004);
}

#[test]
fn each_record_type_is_registered_once() {
    let env = env(2);
    env.from_range(0..1)
        .map(|n| n.to_string())
        .map(|it| it)
        .key_by_ref(|it| it)
        .sort()
        .map(|it| it.len() as u64)
        .print();
    let types = env.plan().record_types();
    let of = |id| types.get(&id).map(|it| (it.name, it.size, it.has_codec));
    assert_eq!(of(std::any::TypeId::of::<u64>()), Some(("u64", 8, false)));
    assert_eq!(of(std::any::TypeId::of::<String>()), Some(("alloc::string::String", 24, true)));
}

#[test]
fn a_shuffle_or_a_sort_is_dropped_only_for_the_same_key() {
    let (user, namesake) =
        (NamedKey::new("user", |n: &u64| n % 10), NamedKey::new("user", |n: &u64| n % 7));
    let finer = NamedKey::new("visit", |n: &u64| n % 100).refines(&user);
    let env = env(3);
    let sorted = || env.from_range(0..700).key_by_named(&user).sort().filter(|_| true);
    let sizes = |_: &u64, group: nutkin::Group<u64>, out: &mut nutkin::Collector<usize>| {
        out.collect(group.count())
    };
    let check =
        |sizes: nutkin::DataSet<usize>, expected: Vec<usize>, [shuffles, sorts]: [usize; 2]| {
            sizes.clone().for_each(drop);
            let text = env.execution_plan().unwrap().to_text();
            assert_eq!(
                [text.matches("no shuffle: ").count(), text.matches("no sort: ").count()],
                [shuffles, sorts],
                "{text}"
            );
            assert_eq!(collect(&env, sizes).unwrap(), expected);
        };
    check(sorted().key_by_named(&user).reduce_group(sizes), vec![70; 10], [1, 1]);
    check(
        sorted().key_by_named(&user).sort().key_by_named(&user).reduce_group(sizes),
        vec![70; 10],
        [2, 2],
    );
    check(sorted().key_by_named(&finer).reduce_group(sizes), vec![7; 100], [1, 0]);
    check(sorted().key_by_named(&namesake).reduce_group(sizes), vec![100; 7], [0, 0]);
    check(
        sorted().map(|n| n + n % 2).key_by_named(&user).reduce_group(sizes),
        vec![140; 5],
        [0, 0],
    );
    check(
        sorted()
            .rebalance()
            .map(|n| n)
            .forwards(&user, &user)
            .key_by_named(&user)
            .reduce_group(sizes),
        vec![70; 10],
        [0, 0],
    );
}

#[test]
fn a_size_hint_steers_an_aggregate() {
    let explain = |keys| {
        let env = env(2).with_memory_budget(1 << 20);
        env.from_range(0..1_000_000).key_by(|n| *n).count().estimated_records(keys).print();
        let text = env.execution_plan().unwrap().to_text();
        ["Combine (Count)", "Sorted Reduce"].map(|words| text.contains(words))
    };
    assert_eq!(
        [explain(100), explain(200_000), explain(900_000)],
        [[true, false], [true, true], [false, true]]
    );
}

//! The text of plans. `flink_routing` compares their JSON with Flink's.

use nutkin::plan::JobGraph;
use nutkin_tests::env;

fn every_reason_for_a_break() -> JobGraph {
    let env = env(2);
    let lines = env.read_lines("never opened.txt").uid("lines");
    let lengths = lines.map(|line| line.len() as u64).start_new_chain();
    let alone = lengths.clone().filter(|n| *n > 0).disable_chaining().map(|n| n + 1);
    let both = alone.connect(env.from_elements([1u64]).broadcast()).map(|n| n, |n| n);
    both.union(lengths).key_by(|n| *n).count().name("Histogram").print();
    env.execution_plan().unwrap()
}

#[test]
fn text_says_why_each_unchained_edge_is_unchained() {
    insta::assert_snapshot!(every_reason_for_a_break().to_text());
}

#[test]
fn mermaid_boxes_each_chain() {
    insta::assert_snapshot!(every_reason_for_a_break().to_mermaid());
}

#[test]
fn text_starts_as_flinks_explain_does() {
    let env = env(2).without_chaining();
    env.from_elements(["a b"]).flat_map(|line| line.split(' ')).print();
    let text = env.execution_plan().unwrap().to_text();
    let start = "== Physical Execution Plan ==\nStage 1 : Data Source\n\tcontent : Source: Collection Source\n\n\
                 \tStage 2 : Operator\n\t\tcontent : Flat Map\n\t\tship_strategy : REBALANCE\n";
    assert!(text.starts_with(start), "{text}");
    assert!(text.contains("not_chained : chaining is disabled for the job"));
}

#[test]
fn a_name_stays_text_in_every_form() {
    let (env, name) = (env(1), "\"]\n<img src=x> `%%{init}` fa:fa-car #1; \u{1b}[2J é");
    env.from_range(0..1).map(|n| n).name(name).print();
    let plan = env.execution_plan().unwrap();

    let json: serde_json::Value = serde_json::from_str(&plan.to_json()).unwrap();
    assert_eq!(json["nodes"][1]["contents"], name);
    assert!(
        plan.to_text()
            .contains(r#"content : "]\n<img src=x> `%%{init}` fa:fa-car #1; \u{1b}[2J é"#)
    );
    assert!(!plan.to_text().contains('\u{1b}'));
    assert!(plan.to_mermaid().contains(
        "n2[\"#34;#93;#10;#60;img src#61;x#62; #96;#37;#37;#123;init#125;#96; fa#58;fa-car #35;1#59; #27;#91;2J é\"]"
    ));
}

//! When outer joins emit.

use nutkin::Harness;
use nutkin_tests::within_timeout;

#[test]
fn a_record_without_a_partner_comes_when_the_watermark_has_passed_its_interval() {
    within_timeout(|| {
        let mut harness = Harness::new();
        let ((orders, first), (payments, second)) = (harness.input::<u8>(), harness.input::<u8>());
        let join = || {
            first.clone().key_by(|id| *id).interval_join(second.clone().key_by(|id| *id), 0..=10)
        };
        let unpaid =
            harness.output(join().left_outer(|order, payment| (*order, payment.is_some())));
        let unordered =
            harness.output(join().right_outer(|order, payment| (*payment, order.is_some())));

        harness.push(&orders, 1, 0).unwrap();
        harness.push(&orders, 2, 0).unwrap();
        harness.push(&payments, 3, 4).unwrap();
        harness.idle(&orders).unwrap();
        harness.watermark(&payments, 10).unwrap();
        assert_eq!(
            (unpaid.take(), unordered.take_with_timestamps()),
            (vec![], vec![((3, false), Some(5))])
        );
        harness.push(&payments, 1, 10).unwrap();
        harness.watermark(&payments, 11).unwrap();
        assert_eq!(unpaid.take_with_timestamps(), [((1, true), Some(10)), ((2, false), Some(11))]);
        assert_eq!(unordered.take(), [(1, true)]);
    });
}

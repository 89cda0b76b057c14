//! Distributed arrays on unlike processors.

use crate::support::Architecture::{I686, S390x, X86_64};
use crate::support::arrays::program_for;
use crate::support::{Run, mixed_job_of, scratch};

#[test]
fn one_array_and_its_file_span_both_byte_orders_and_word_sizes() {
    let folder = scratch();
    let file = folder.path().join("file");
    for (name, arguments) in [("examples", &[][..]), ("mapping", &[file.to_str().unwrap()])] {
        let mut job = mixed_job_of(|it| program_for(it, name), &[S390x, X86_64, I686], arguments);
        assert_eq!(job.succeed(), "passed\n", "{name}");
    }
}

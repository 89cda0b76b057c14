//! What a job's paths mean when its files are sent with it.

use crate::Pool;
use crate::config::assert_refused;
use crate::support::Run;

#[test]
fn paths_are_written_as_the_shell_sees_them() {
    let pool = Pool::with_slots(2);
    let shell = |lines: &str| pool.shell(&format!("set -e; PATH=${{0%/*}}:$PATH; {lines}"));
    shell(
        "mkdir -p job/sub; echo inner > job/in; echo outer > outer; mkdir other
         printf '#!/bin/sh\\ncat \"$@\" | tee made\\n' | tee job/tool > tool; chmod +x job/tool tool",
    )
    .succeed();
    let cases = [
        ("cd job", "--ship-dir . -- ./tool in", "made:inner"),
        ("cd job/sub", "--ship-dir .. -- ../tool ../in", "sub/made:inner"),
        (":", "--ship-dir job -- job/tool in", "made:inner"),
        (":", "--ship-dir job -- ./tool job/in", "made:inner"),
        (":", "--ship-dir job --input outer --output o.{job} -- ./tool", "made:outer o.5:outer"),
        (":", "--fetch nothing --input job/in --output other/o -- ./tool", "other/o:inner"),
        ("cd job", "--ship-dir . --array 1-2 -- ./tool in", "7_1/made:inner 7_2/made:inner"),
    ];
    for (job, (prelude, words, expected)) in (1..).zip(cases) {
        let found = shell(&format!(
            "{prelude}; muster submit --wait {words} >&2; test ! -e made
             cd muster-output/job-{job}; grep -r . | sort | xargs"
        ));
        assert_eq!({ found }.succeed().trim(), expected, "{words}");
    }
    assert_refused(&mut shell("muster submit --fetch ../x -- true"), "into the job's own folder");
    assert_refused(&mut shell("muster submit --fetch '*.{a,b}' -- true"), "braces");
    assert_refused(&mut shell("muster submit --ship-dir outer -- true"), "not a folder");
    assert_refused(
        &mut shell("muster fetch $(muster submit --wait -- true)"),
        "neither --ship-dir",
    );
    let updated = shell(
        "cd job/sub; echo mine > in; id=$(muster submit --ship-dir .. -- sh -c 'echo new > ../in')
         muster wait $id; muster fetch $id .; cat in ../in",
    );
    assert_eq!({ updated }.succeed(), "mine\nnew\n");
    let discarded = shell(
        "id=$(muster submit --fetch '*' -- touch x); muster wait $id
         muster fetch --discard $id; muster fetch $id 2>&1",
    );
    assert!({ discarded }.succeed().contains("has no results"));
}

#[test]
fn each_step_keeps_what_matches_in_its_own_folder_with_its_permissions() {
    let pool = Pool::with_slots(2);
    let mut shell = pool.shell(
        "set -e; PATH=${0%/*}:$PATH; mkdir -p job/a job/b; cd job
         printf '# @ initialdir = %s\\n# @ queue\\n' a b > job.cmd
         echo 'mkdir -m 700 out; touch out/kept litter' >> job.cmd
         muster submit --wait --ship-dir . --fetch out job.cmd >&2
         cd muster-output/job-1; find . -type f | sort; stat -c %a 1.0/a/out",
    );
    assert_eq!(shell.succeed(), "./1.0/a/out/kept\n./1.1/b/out/kept\n700\n");
}

#[test]
fn results_that_were_not_put_away_are_fetched_from_scratch() {
    let pool = Pool::with_slots(2);
    let mut shell = pool.shell(
        r#"set -e; PATH=${0%/*}:$PATH
           id=$(muster submit --fetch 'x*' -- sh -c 'pwd > x; touch litter; kill -9 $PPID; sleep 600')
           muster wait $id || muster fetch $id got; ls got; test ! -e "$(cat got/x)""#,
    );
    assert_eq!(shell.succeed(), "x\n");
}

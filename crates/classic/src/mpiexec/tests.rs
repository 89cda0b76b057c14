use super::*;
use crate::lam::Nodes;

/// Files by their names. One whose name starts with `schema` is taken for one.
const FILES: [(&str, &str); 11] = [
    ("slots", "1 slots=2\n2 slots=2\n3 slots=1\n"),
    ("repeats", "1\n2\n1\n2\n"),
    ("batch", "1\n1\n2\n2\n"),
    ("boot", "0 cpu=2\n1 schedule=no cpu=2\n2 user=guest\n2 user=guest\n2 user=guest\n"),
    (
        "programs",
        "\u{feff}# two lines\r\n-n 2 -x A=1 a 'b c' : -host 3 \\\r\n  b # why\r\n\r\n-wdir /own c",
    ),
    ("flags", "-n 2\n-host 2 # there\n"),
    ("loop", "-file loop\n"),
    ("unclosed", "a\nb 'c\n"),
    ("schema", "c0 -x A=1,B=2 a 42.0\nC -np 4 -s h -wd /own b\n"),
    ("schema-of-counts", "-np 3 a\n-np 3 b\nc\n"),
    ("schema-of-nothing", "# nothing\n"),
];

struct Fake<'a> {
    name: &'a str,
    is_booted: bool,
}

impl Surroundings for Fake<'_> {
    fn name(&self) -> &str {
        self.name
    }

    fn is_booted(&self) -> bool {
        self.is_booted
    }

    fn variable(&self, name: &OsStr) -> Option<OsString> {
        (name == "DISPLAY").then(|| ":0".into())
    }

    fn read(&self, file: &Path) -> Result<Vec<u8>, String> {
        let found = FILES.iter().find(|(name, _)| file == Path::new(name));
        found.map(|(_, text)| text.as_bytes().to_vec()).ok_or("no such file".to_owned())
    }

    fn find_schema(&self, word: &OsStr) -> Option<PathBuf> {
        word.to_str()?.starts_with("schema").then(|| word.into())
    }
}

/// A line that starts with `lamboot;` has the nodes of `boot`, and runs on node 1.
fn command(line: &str) -> Result<Command, String> {
    let (is_booted, line) =
        line.strip_prefix("lamboot; ").map_or((false, line), |rest| (true, rest));
    let (name, rest) = line.split_once(' ').unwrap();
    match parse(&Vec::from_iter(rest.split(' ').map(OsString::from)), &Fake { name, is_booted })? {
        Request::Job(command) => Ok(*command),
        other => panic!("{other:?}"),
    }
}

/// Host 2 is an s390x, and this machine has 4 CPUs.
fn deal(line: &str) -> Result<Deal, String> {
    let command = command(line)?;
    let booted = muster_job::parse_listing(FILES[3].1.as_bytes()).unwrap();
    let pool = match command.hosts.clone() {
        Some(listing) => Pool::new(&command, Nodes { listing, here: None }, false),
        None if line.starts_with("lamboot") => {
            Pool::new(&command, Nodes { listing: booted, here: Some(1) }, true)
        }
        None => Pool::alone(&command, "1".to_owned(), || 4),
    };
    let triple = |host: &muster_job::Host| {
        if host.name == "2" { "s390x-ibm-linux-gnu" } else { "x86_64-pc-linux-gnu" }
    };
    let triples =
        Vec::from_iter(pool.hosts().unwrap_or_default().iter().map(triple).map(String::from));
    pool.deal(&triples, |host| host.name == "1")
}

/// Checks each rank's host, with a blank between programs and a dot for this machine.
#[track_caller]
fn assert_places(cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        let Deal { hosts, shares, counts, .. } =
            deal(line).unwrap_or_else(|it| panic!("{line}: {it}"));
        let name = |host: usize| hosts.as_ref().map_or(".", |hosts| &hosts[host].name);
        let mut ranks = String::from_iter(
            shares.iter().map(|&(host, count)| name(host).repeat(count as usize)),
        );
        let programs = Vec::from_iter(
            counts.iter().map(|&count| String::from_iter(ranks.drain(..count as usize))),
        );
        assert_eq!((programs.join(" ").as_str(), ranks.as_str()), (*expected, ""), "{line}");
    }
}

fn variables(part: &Part) -> String {
    let pair =
        |(name, value): &(OsString, OsString)| format!("{}={}", name.display(), value.display());
    Vec::from_iter(part.program.environment.iter().map(pair)).join(" ")
}

#[test]
fn ranks_go_where_mpichs_launcher_puts_them() {
    assert_places(&[
        ("mpiexec a", "."),
        ("mpiexec -ppn 2 -n 3 a", "..."),
        ("mpiexec -hosts 1,2 -n 5 a", "12121"),
        ("mpiexec -hosts 1,2,1 -n 5 a", "12112"),
        ("mpiexec -f slots a", "11223"),
        ("mpiexec -f slots -n 12 a", "112231122311"),
        ("mpiexec -f repeats -n 4 a", "1212"),
        ("mpiexec -f slots -ppn 1 -n 5 a", "12312"),
        ("mpiexec -f slots -ppn 2 a", "112233"),
        ("mpiexec -f batch -ppn 1 -n 4 a", "1212"),
        ("mpiexec -f slots -n 1 a : -n 3 b", "1 122"),
        ("mpiexec -f slots -rr -n 4 a", "1231"),
    ]);
}

#[test]
fn ranks_go_where_open_mpis_launcher_puts_them() {
    assert_places(&[
        ("mpirun --host 1,2,1 a", "112"),
        ("mpirun -H 1 -H 2 -n 5 --oversubscribe a", "11122"),
        ("mpirun --hostfile slots -n 12 --oversubscribe a", "111112222333"),
        ("mpirun --hostfile=slots --map-by=node a", "12312"),
        ("mpirun --hostfile slots --map-by node:OVERSUBSCRIBE -n 8 a", "12312312"),
        ("mpirun --hostfile slots --map-by slot --rank-by node a", "12312"),
        ("mpirun --hostfile slots --map-by node --rank-by slot -n 4 a", "1123"),
        ("mpirun --hostfile slots --map-by socket a", "11223"),
        ("mpirun --hostfile slots --map-by ppr:1:node a", "123"),
        ("mpirun --host 1:2,2:2 --map-by slot:PE=2 a", "12"),
        ("mpirun --hostfile slots -n 1 a : -n 3 b", "1 122"),
        ("mpirun --hostfile slots --map-by node -n 1 a : -n 3 b", "1 123"),
        ("mpirun --host 2 -n 1 a : --host 1:2 -n 2 b", "2 11"),
        ("mpirun --host 2:2,3 -n 1 a : -n 2 b", "2 23"),
        ("mpirun --hostfile slots --host 2 a", "2"),
        ("mpirun --hostfile slots --nolocal a", "223"),
        ("mpirun --hostfile repeats --map-by seq a", "1212"),
    ]);
}

#[test]
fn ranks_go_where_lam_puts_them() {
    assert_places(&[
        ("lamboot; mpirun N a", "02"),
        ("lamboot; mpirun C a", "00222"),
        ("lamboot; mpirun n0-2 a", "012"),
        ("lamboot; mpirun c0-4 a", "00112"),
        ("lamboot; mpirun h a", "1"),
        ("lamboot; mpirun -np 7 a", "0022200"),
        ("lamboot; mpirun N -np 5 a", "02020"),
        ("lamboot; mpirun c0 C a", "000222"),
        ("lamboot; mpirun n2,0 n0x1 a", "201"),
        ("lamboot; mpirun -O -f -ssi rpi tcp n1 -c 2 a", "11"),
        ("lamboot; mpirun schema", "0 0022"),
        ("lamboot; mpirun schema-of-counts", "002 002 00222"),
        ("mpiexec -machinefile boot a", "00222"),
    ]);
}

#[test]
fn the_standards_flags_choose_hosts_and_counts() {
    assert_places(&[
        ("mpiexec -f slots -arch x86.64 a : -arch ^s390 b", "113 22"),
        ("mpiexec -f slots -arch linux -n 3 a : b", "112 2"),
        ("mpiexec -host 1 a : -host 2 b : -host 1 c", "1 2 1"),
        ("mpiexec -host 1,2 a : b", "1 2"),
        ("mpiexec -f slots -soft 2:100:2 a", "1122"),
        ("mpiexec -n 3 -soft 1:9 a", "..."),
        ("mpiexec -soft 1:9 a", "...."),
        ("mpiexec -file flags a", "22"),
        ("mpiexec -f slots -configfile programs", "11 3 2"),
    ]);
}

#[test]
fn a_limit_for_each_host_holds_however_the_hosts_are_listed() {
    assert_places(&[
        ("mpirun -machinefile repeats -npernode 1 a", "12"),
        ("mpirun -machinefile repeats -N 2 a", "1122"),
        ("mpirun -hosts 1,2 -N 1 -host 1 -n 1 a : -n 1 b", "1 2"),
        ("mpirun -f slots --nooversubscribe -host 1 -n 1 a : -n 4 b", "1 1223"),
    ]);
}

#[test]
fn a_programs_hosts_have_the_usual_slots_unless_it_states_them() {
    let command = command("mpiexec -host 1,2:3,3,3 a").unwrap();
    let mut pool = Pool::new(&command, Nodes::default(), false);
    pool.set_usual_slots(vec![Some(4); 3]);
    assert_eq!(pool.deal(&[], |_| false).unwrap().shares, [(0, 4), (1, 3), (2, 2)]);
}

/// Work that grew with the product of the two numbers would take many minutes.
#[test]
fn each_of_very_many_hosts_may_have_a_program_of_its_own() {
    let programs = vec!["a"; 20_000].join(" : ");
    for flags in ["-hosts n[1-20000]", "-H n[1-20000]", "-hosts n[1-20000] -N 1 -bynode"] {
        let shares = deal(&format!("mpiexec {flags} {programs}")).unwrap().shares;
        assert!(shares.into_iter().eq((0..20_000).map(|host| (host, 1))), "{flags}");
    }
}

#[test]
fn a_programs_envall_overrides_the_jobs_choice() {
    let parts = command("mpiexec -genvnone -envall a : b : -envall -envlist A c").unwrap().parts;
    let followers = Vec::from_iter(parts.into_iter().map(|part| part.followers));
    assert_eq!(followers, [None, Some(vec![]), Some(vec!["A".into()])]);
}

#[test]
fn spawned_jobs_get_the_hosts_that_the_command_may_use() {
    let hosts =
        |line| Vec::from_iter(deal(line).unwrap().hosts.unwrap().iter().map(ToString::to_string));
    assert_eq!(hosts("lamboot; mpirun n0 a"), ["0", "guest@2"]);
    assert_eq!(hosts("lamboot; mpirun -n 1 -host 2,9 a"), ["guest@2", "9"]);
}

#[test]
fn a_files_lines_start_from_the_command_lines_flags() {
    let parts = command("mpiexec -wdir /all -x DISPLAY --app programs").unwrap().parts;
    assert_eq!(parts[0].program.arguments, ["b c"]);
    assert_eq!(
        Vec::from_iter(parts.iter().map(variables)),
        ["DISPLAY=:0 A=1", "DISPLAY=:0", "DISPLAY=:0"]
    );
    let folders = parts.into_iter().map(|part| part.program.folder.unwrap());
    assert_eq!(Vec::from_iter(folders), ["/all", "/all", "/own"]);
}

#[test]
fn what_lam_reads_otherwise_is_read_so_only_among_its_nodes() {
    let part = |line| command(line).unwrap().parts.remove(0);
    assert_eq!(variables(&part("mpirun -x A=1,B=2 -x UNSET,DISPLAY a")), "A=1,B=2 DISPLAY=:0");
    assert_eq!(
        variables(&part("lamboot; mpirun -x A=1,B=2 -np 2 a")),
        "A=1 B=2 MUSTER_RANK_ALIAS=LAMRANK"
    );
    assert_eq!(
        variables(&part("lamboot; mpirun -x A=0,1,B=x,/y,DISPLAY -np 2 a")),
        "A=0,1 B=x,/y DISPLAY=:0 MUSTER_RANK_ALIAS=LAMRANK"
    );
    assert_eq!(part("mpirun a -- b").program.arguments, ["--", "b"]);
    assert_eq!(part("lamboot; mpirun N a -- -- N").program.arguments, ["--", "N"]);
    assert_eq!(part("lamboot; mpirun N ./N").program.executable, "./N");
    assert_eq!(part("lamboot; mpirun -np 1 -- n0").program.executable, "n0");
    assert_eq!(part("lamboot; mpirun -np 1 schema").program.executable, "schema");
}

#[test]
fn s_ships_from_this_machine_or_from_a_node() {
    let source = |line| deal(line).unwrap().shipped.remove(0).1.map(|host| host.to_string());
    assert_eq!(source("lamboot; mpirun N -s n2 a").unwrap(), "guest@2");
    for line in [
        "lamboot; mpirun N -s n1 a",
        "lamboot; mpirun N -s h a",
        "mpirun -H 2 -s a",
        "mpirun a : --ship b",
    ] {
        assert_eq!(source(line), None, "{line}");
    }
}

#[test]
fn settings_for_libraries_and_binding_are_passed_on() {
    use muster_job::Binding;
    let job = command("mpirun --mca btl self,tcp --pmixmca gds hash -iface eth1 a").unwrap();
    assert_eq!(
        variables(&job.parts[0]),
        "OMPI_MCA_btl=self,tcp PMIX_MCA_gds=hash MUSTER_NETWORK=eth1"
    );
    for (flags, binding) in [
        ("--map-by ppr:2:node:PE=4 --bind-to core", Binding::Cores(4)),
        ("-bind-to core:2", Binding::Cores(2)),
        ("--bind-to=package:overload-allowed", Binding::Socket),
    ] {
        assert_eq!(command(&format!("mpirun {flags} a")).unwrap().spec.binding, binding);
    }
}

#[test]
fn what_cannot_be_obeyed_is_refused_with_its_cause() {
    for (line, problem) in [
        ("mpirun --rankfile r a", "muster has no --rankfile: name each rank's host"),
        ("mpirun --map-by ppr:1:socket a", "write ppr:N:node"),
        ("mpirun --map-by node:span a", "muster has no :span"),
        ("mpirun --map-by slot:PE=2 --bind-to none a", "only with --bind-to core"),
        ("mpirun --oversubscribe=no a", "--oversubscribe takes no value"),
        ("mpirun --hostfile slots --nooversubscribe -n 6 a", "6 ranks do not fit into 5"),
        ("mpirun -H 1,2 -N 2 -n 5 a", "with 2 on each host, there is room for 4"),
        ("mpirun -H 1,2 -N 2 --oversubscribe -n 5 a", "there is room for 4"),
        ("mpirun -H 1,2 --oversubscribe -N 2 -n 5 a", "there is room for 4"),
        ("mpirun -machinefile repeats -npernode 1 -n 3 a", "there is room for 2"),
        ("mpirun --nolocal a", "no host is left"),
        ("mpiexec -f slots a : -f batch b", "one list of hosts"),
        (
            "mpiexec -f slots -arch hpux a",
            "are\n  s390x-ibm-linux-gnu: 2\n  x86_64-pc-linux-gnu: 1, 3",
        ),
        ("mpiexec -arch ( a", "wrong value for -arch"),
        ("mpiexec -n 2 -soft 3:9 a", "-soft allows no number"),
        ("mpiexec -n 100000 a : b", "at most 100000"),
        ("mpiexec -n 4294967295 a : -n 2 b", "at most 100000"),
        ("mpiexec -file loop a", "-file cannot follow -file"),
        ("mpiexec -configfile unclosed", "unclosed: line 2: a quote is not closed"),
        ("mpiexec -configfile programs a", "none can follow it"),
        ("mpirun N a", "run lamboot first"),
        ("mpirun -np 2 C", "if C is one, write ./C"),
        ("lamboot; mpirun n3 a", "there is no node n3: the last is n2"),
        ("lamboot; mpirun c0-99999999999 a", "there is no CPU c99999999999: the last is c6"),
        ("lamboot; mpirun n2-0 a", "lower number"),
        ("lamboot; mpirun N -s N a", "-s takes one node"),
        ("lamboot; mpirun N -ppn 2 a", "N places the ranks"),
        ("lamboot; mpirun N -D -wd /x a", "either -D or -wdir"),
        ("lamboot; mpirun schema-of-nothing", "it names no program"),
    ] {
        let error = deal(line).unwrap_err();
        assert!(error.contains(problem), "{line}: {error}");
    }
}

#[test]
fn a_schema_is_told_from_a_script_and_a_binary() {
    assert!(looks_like_schema(b"# why\r\nn0-1 /bin/a\r\n", false));
    assert!(looks_like_schema(b"-np 2 a", false) && looks_like_schema(b"master\n", true));
    for program in [&b"#!/bin/sh\nh\n"[..], b"\x7fELF\0", b""] {
        assert!(!looks_like_schema(program, true));
    }
    assert!(!looks_like_schema(b"echo a\n", false));
}

#[test]
fn only_a_command_that_leaves_its_hosts_open_and_keeps_to_their_slots_suits_a_pool() {
    let suits = |flags| command(&format!("mpirun {flags} a")).unwrap().suits_a_pool();
    for flags in ["-n 2", "-ppn 2 -s", "--nooversubscribe -arch x", "-n 1 b : -soft 1:4"] {
        assert!(suits(flags), "{flags}");
    }
    for flags in [
        "--oversubscribe",
        "--map-by :OVERSUBSCRIBE",
        "--mca rmaps_base_oversubscribe 1",
        "-launcher fork",
        "-hosts localhost",
        "-n 1 b : -host 1",
        "-boot",
        "N",
    ] {
        assert!(!suits(flags), "{flags}");
    }
}

#[test]
fn a_pool_is_asked_for_groups_of_ranks_that_fit_the_room() {
    let triples = ["x86", "arm", "x86"].map(String::from);
    let asked = |words: &str| {
        let command = command(&format!("mpiexec {words}")).unwrap();
        let groups = command.groups(Room { ranks: 8, nodes: 3 }, &triples)?;
        Ok::<_, String>(Vec::from_iter(groups.into_iter().map(|it| (it.counts, it.nodes, it.only))))
    };
    assert_eq!(asked("a").unwrap(), [(vec![1], None, None)]);
    assert_eq!(asked("-ppn 2 a").unwrap(), [(vec![], None, None)]);
    assert_eq!(asked("-soft 2:16:2 a : -n 3 b").unwrap(), [(vec![4, 3], None, None)]);
    assert_eq!(asked("--map-by node -n 7 a").unwrap(), [(vec![7], Some(3), None)]);
    assert_eq!(asked("--map-by node -n 2 a").unwrap(), [(vec![2], Some(2), None)]);
    assert_eq!(
        asked("-arch x86 a : -n 4 -arch arm b").unwrap(),
        [(vec![2], Some(2), Some(vec![0, 2])), (vec![4], None, Some(vec![1]))]
    );
    assert!(asked("-arch vax a").unwrap_err().ends_with("they are arm, x86"));
    let by_node = command("mpiexec --map-by node a").unwrap().renumber(vec![(0, 2), (1, 1)]);
    assert_eq!(by_node, [(0, 1), (1, 1), (0, 1)]);
}

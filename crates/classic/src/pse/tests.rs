use super::*;

/// The options, and the words that are left.
fn taken(variables: &str, line: &str) -> Result<(Options, String), String> {
    let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
    let variables = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    let mut words = line.split(' ').map(|word| (word.into(), false)).collect();
    let options = Options::take(&mut words, &variables)?;
    Ok((options, Vec::from_iter(words.iter().map(|(word, _)| word.to_str().unwrap())).join(" ")))
}

#[test]
fn the_flags_are_taken_from_among_the_programs_arguments() {
    let line = "a -farm f -v -peers 4 -partition p x -on b,c -use d -exclude e -bind_to_cpu y";
    let (options, left) = taken("", line).unwrap();
    assert_eq!((&*left, options.peers, options.binds), ("a -v x y", Some(4), true));
    let lists = [options.farm, options.partition, options.on, options.only, options.exclude];
    assert_eq!(lists.map(Option::unwrap), ["f", "p", "b,c", "d", "e"]);
}

#[test]
fn they_are_the_programs_unless_something_shows_that_pse_is_meant() {
    let left = |variables, line| taken(variables, line).unwrap().1;
    let own = "a -on monday -use force -local -debug -exclude";
    assert_eq!(left("HPF_COMM=tcp PSE_FARM=", own), own);
    assert_eq!(left("PSE_PARTITION=big", "a -on b x"), "a x");
    assert_eq!(left("", "-on b a x"), "a x");
    assert_eq!(left("", "sh -c true -c shm,TCP -peers 2"), "sh -c true");
}

#[test]
fn an_option_that_does_nothing_gives_one_warning() {
    let warned = |variables, line| {
        let (options, left) = taken(variables, line).unwrap();
        assert_eq!(left, "a");
        Vec::from_iter(options.warnings().filter_map(|it| it.split(' ').next())).join(" ")
    };
    let line = "a -loadserver b -debug -loadserver c -connections";
    assert_eq!(warned("PSE_LOADSERVER=b", line), "-connections -loadserver");
    assert_eq!(warned("PSE_LOGIN=1 HPF_COMM=udp", "a"), "HPF_COMM PSE_LOGIN");
    assert_eq!(warned("PSE_LOGIN=1", "a -nologin"), "");
    assert!(
        taken("PSE_LOCAL=1", "a").unwrap().0.is_local
            && !taken("PSE_LOCAL=No", "a").unwrap().0.is_local
    );
}

#[test]
fn a_missing_or_bad_value_is_named() {
    for (line, words) in [
        ("a -peers", "-peers lacks a value"),
        ("a -on -peers 2", "-on lacks a value"),
        ("a -peers 0", "-peers cannot be \"0\""),
        ("a -peers many", "-peers cannot be \"many\""),
    ] {
        assert!(taken("", line).unwrap_err().starts_with(words), "{line}");
    }
}

#[test]
fn peers_go_round_the_named_hosts() {
    let names = |list, count| {
        hosts_in_turn(list, count).map(|all| String::from_iter(all.into_iter().map(|it| it.name)))
    };
    assert_eq!(names("b,a,b", None).unwrap(), "bab");
    assert_eq!(names("a:2,b", Some(5)).unwrap(), "aabaa");
    assert_eq!(names("a,b,c", Some(2)).unwrap(), "ab");
    assert!(names(",", Some(2)).is_err() && names("-oProxyCommand=x", None).is_err());
}

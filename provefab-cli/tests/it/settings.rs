//! Mistakes in `provefab.toml`, and the reference that describes it.

use proptest::{prelude::*, test_runner::RngSeed};
use provefab_cli::settings::Settings;

use crate::support::Machine;

const MODEL: &str = "[[models]]\nid = 'm'\nworker = 'command'\ntier = 'fast'\ncommand = ['x']\n";
const REPO: &str = "[[repos]]\nslug = 'acme/app'\ngates = ['make']\n";

fn parse(text: &str) -> Result<Settings, String> {
    Settings::parse(text, "provefab.toml".as_ref()).map_err(|failure| failure.to_string())
}

/// Asserts that `text` is refused with `words`, and that the line marked `#!` is shown.
#[track_caller]
fn check(text: &str, words: &str) {
    let (at, line) = text.lines().enumerate().find(|(_, line)| line.ends_with("#!")).unwrap();
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let error = parse(&saved).expect_err(text);
        assert!(error.starts_with(&format!("provefab.toml:{}: ", at + 1)), "{error}");
        assert!(error.contains(words) && error.contains(line), "{error}");
    }
}

#[test]
fn a_typo_is_shown_with_the_nearest_valid_name() {
    check("[limit] #!", "did you mean `limits`?");
    check("[limits]\nstage_timout = '1m' #!", "did you mean `stage_timeout`?");
    check("[limits]\nmax_turns = { plna = 1 } #!", "did you mean `plan`?");
    check(&format!("{REPO}gate = ['make'] #!"), "did you mean `gates`?");
    check(&format!("{REPO}[repos.sandbox]\nprotected = [] #!"), "did you mean `protected_paths`?");
    check(&format!("{REPO}[repos.forge]\nkind = 'GitHub' #!"), "did you mean `github`?");
    check(&MODEL.replace("'fast'", "'standrad' #!"), "did you mean `standard`?");
    check(&MODEL.replace("'command'", "'comand' #!"), "did you mean `command`?");
}

#[test]
fn a_bad_value_is_shown_with_its_line() {
    check("[limits]\ngate_timeout = 'soon' #!", "not a duration");
    check("[limits]\ngate_timeout = '0s' #!", "longer than 0s");
    check("[limits]\nreview_rounds = -1 #!", "-1");
    check("[limits]\n[limits.max_turns]\nplan = 0 #!", "1 or more");
    check("[notify]\ncommand = 3 #!", "a line of shell");
    check("[[repos]]\ngates = ['make']\nslug = 'app' #!", "owner/name");
    check("[[repos]] #!\nslug = 'acme/app'", "needs the key `gates`");
    check("[[repos]]\nslug = 'acme/app'\ngates = [] #!", "at least one gate");
    check("[[repos]]\nslug = 'acme/app'\ngates = [\n'make',\n' ', #!\n]", "not a command");
    check(&format!("{REPO}local_path = 'app' #!"), "in full");
    check(&format!("{REPO}base = 'a..b' #!"), "no branch name");
    check(&format!("{REPO}label = 'a,b' #!"), "no comma");
    check(&format!("{REPO}allowed_users = [] #!"), "trusts nobody");
    check(&format!("{REPO}[repos.env]\n'A B' = '1' #!"), "no variable name");
    check(&format!("{REPO}[repos.sandbox]\nprotected_paths = ['*.md'] #!"), "wildcard");
    check(&format!("{MODEL}allow_hosts = ['https://a.test'] #!"), "not a host");
}

#[test]
fn sandboxes_services_and_hosts_are_checked() {
    for (lines, words) in [
        ("runtime = 'docker' #!", "is no runtime"),
        ("runtime = 'container' #!", "needs an `image`"),
        ("image = 'debian' #!", "containers alone"),
        ("runtime = 'container'\nimage = '' #!", "not the name of an image"),
        ("runtime = 'container'\nimage = 'a'\nallow_local_network = false #!", "loopback"),
        ("runtime = 'srt'\nmax_processes = 9 #!", "SRT cannot keep"),
        ("max_memory = 512 #!", "with its unit"),
        ("max_memory = 'lots' #!", "lots"),
        ("max_processes = 0 #!", "nonzero"),
    ] {
        check(&format!("{REPO}[repos.sandbox]\n{lines}"), words);
    }
    let service = "[[repos.services]]\ncommand = 'a'\nready = 'b'\n";
    check(&format!("{REPO}{service}{}", service.replace("'b'", "' ' #!")), "blank");
    check(&format!("{REPO}[[repos.services]] #!\ncommand = 'a'"), "needs the key `ready`");
    check(&format!("{REPO}pass_env.gates = ['A=1'] #!"), "name of a variable");
    check(&format!("{REPO}pass_env.gate = [] #!"), "did you mean `gates`?");
    for host in ["*", "a.*.test", "a.test:0", "a.test:http", "*.a.test:81"] {
        check(&format!("{REPO}setup_hosts = ['{host}'] #!"), "not a host");
        check(&format!("{MODEL}allow_hosts = ['{host}'] #!"), "not a host");
    }
    parse(&format!("{MODEL}allow_hosts = ['a.test', '*.a.test', '[::1]:81']")).unwrap();
    check("[limits]\nmin_free_disk = '2' #!", "not a size");
    parse("[limits]\nmin_free_disk = '0'").unwrap();
}

#[test]
fn a_fault_between_keys_is_shown_with_its_line() {
    check(&format!("{MODEL}{}", MODEL.replace("'m'", "'m' #!")), "two models have the id `m`");
    check(&format!("{REPO}{}", REPO.replace("app'", "APP' #!")), "listed twice");
    check("[[models]] #!\nid = 'm'\nworker = 'command'\ntier = 'fast'", "needs `command`");
    check(&format!("{MODEL}[[models]] #!\nid = 'n'\nworker = 'codex'\ntier = 'fast'"), "`model`");
}

#[test]
fn auto_merge_names_the_table_that_took_its_place() {
    check(&format!("{REPO}auto_merge = true #!"), "[repos.merge]");
    check(&format!("{REPO}auto_merge_max_lines = 9 #!"), "[repos.merge]");
    assert!(parse(&format!("{REPO}[repos.merge]\nauto = true")).unwrap().repos[0].merge.auto);
}

#[test]
fn plain_http_is_for_loopback_only() {
    for key in ["url", "api_url", "remote"] {
        let with = |address| format!("{REPO}[repos.forge]\n{key} = '{address}' #!");
        check(&with("http://forge.test"), "loopback");
        check(&with("http://127.0.0.1.forge.test"), "loopback");
        for address in ["http://127.0.0.1:81", "http://[::1]", "http://localhost", "https://a.test"]
        {
            parse(&with(address)).unwrap();
        }
    }
    check(&format!("{MODEL}base_url = 'http://model.test/v1' #!"), "loopback");
}

#[test]
fn a_secret_in_the_file_is_refused_and_not_repeated() {
    for line in ["token = 'invented'", "remote = 'https://x:invented@a.test/a/b'"] {
        let error = parse(&format!("{REPO}[repos.forge]\n{line}")).unwrap_err();
        assert!(error.starts_with("provefab.toml:5: ") && !error.contains("invented"), "{error}");
        assert!(error.contains("provefab login"), "{error}");
    }
}

#[test]
fn a_typo_stops_a_command_before_it_does_anything() {
    let machine = Machine::new();
    machine.settings("[limits]\nreview_round = 1\n");
    machine.fix().refuses(1, "review_round = 1");
    machine.run(&["run", "--once"]).refuses(1, "did you mean `review_rounds`?");
    assert_eq!(machine.run(&["status", "--json"]).exits(0).stdout, "");
}

#[test]
fn with_no_file_the_service_shows_one_that_loads() {
    let refused = Machine::bare().run(&["run", "--once"]).refuses(2, "no settings file yet");
    let starter = refused.stderr.split_once("\n\n").unwrap().1;
    assert_eq!(parse(starter).unwrap().repos.len(), 1);
}

#[test]
fn jev_routing_and_prices_are_checked() {
    for model in ["jev-latest", "jev-1.13", "jev-1.13.0.1", "jev-1..0", "1.13.0"] {
        check(&format!("[jev]\nmodel = '{model}' #!"), "three-part");
    }
    check("[jev] #!\nloop_threshold = 0.5", "needs the key `model`");
    check("[jev]\nmodel = 'jev-1.13.0'\nloop_threshold = 1.5 #!", "from 0 to 1");
    check("[jev]\nmodel = 'jev-1.13.0'\nunderspecified_threshold = nan #!", "from 0 to 1");
    check("[routing]\nprefer = 'cheap' #!", "did you mean `cheapest`?");
    check("[routing]\nprices_url = 'http://mirror.test/api.json' #!", "loopback");
    check("[routing]\nlitellm_url = 'prices.json' #!", "not a web address");
    check("[limits]\nmax_usd_per_day = -1 #!", "amount of dollars");
    check("[limits]\nmax_usd_per_task = inf #!", "amount of dollars");
    for (line, words) in [
        ("price_in = 1", "both"),
        ("price_out = 1", "both"),
        ("price_cache_read = -0.1", "amount of dollars"),
        ("price_id = 'gpt-5.5'", "`provider/model`"),
        ("price_id = 'openai/'", "`provider/model`"),
        ("quota_weight = 0", "above 0"),
        ("quota_weight = inf", "finite"),
    ] {
        check(&format!("{MODEL}{line} #!"), words);
    }
}

#[test]
fn risk_merge_and_labels_are_checked() {
    let risk = |text: &str, words: &str| {
        let text = format!("{REPO}[repos.risk.categories.ci]\n{text}");
        check(&text, "acme/app: [repos.risk]: ");
        check(&text, words);
    };
    risk("[repos.risk]\ndisable = ['payments'] #!", "payments");
    risk("[repos.risk]\ndisable = ['ci'] #!", "both disabled and defined");
    for name in ["", "unknown", "none", "Pay", "a.b", &"x".repeat(37)] {
        risk(&format!("[repos.risk.categories.'{name}'] #!\npaths = ['a']"), name);
    }
    for pattern in [" ", "/a", "./a", "a/", "a//b"] {
        risk(&format!("[repos.risk.categories.2024]\npaths = ['{pattern}'] #!"), "the pattern");
    }
    risk("[repos.risk.categories.pay] #!", "needs `paths`");
    risk("checks = [''] #!", "blank");
    risk("reviewer_tier = 'fast' #!", "`frontier` or `standard`");
    check(&format!("{REPO}merge.allow_risk = ['ci', 'unknown'] #!"), "never merged");
    check(&format!("{REPO}merge.exclude = ['docs/'] #!"), "trailing");
    check(&format!("{REPO}label = '{}' #!", "é".repeat(31)), "limit of 50");
    parse(&format!("{REPO}label = '{}'", "é".repeat(30))).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_damage_loads_or_names_a_line(at in 0..MODEL.len() + REPO.len(), junk in "[\\PC\n\r]{1,6}") {
        let mut text = format!("{MODEL}{REPO}");
        text.insert_str(at, &junk);
        if let Err(error) = parse(&text) {
            let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
            prop_assert!((1..=text.split('\n').count()).contains(&line));
        }
    }
}

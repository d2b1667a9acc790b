//! One conformance suite over every worker, with the real agents against the scripted model.

#![allow(clippy::unwrap_used)]

#[path = "../it/bench.rs"]
mod bench;
mod boundary;
mod failures;
mod logins;
mod services;
mod subject;
mod vendor;
mod work;

provefab_sandbox::init_in_tests!();

macro_rules! cases {
    ($subject:ident: $($module:ident::$case:ident),*) => {$(
        #[tokio::test]
        async fn $case() {
            crate::$module::$case(crate::subject::Subject::new(crate::subject::Kind::$subject).await).await;
        }
    )*};
}

macro_rules! any_worker {
    ($subject:ident) => {
        cases!($subject:
            work::each_stage_gives_its_answer,
            boundary::commands_reach_no_secret_and_no_listener_and_write_only_where_they_may,
            failures::a_missing_answer_and_a_hang_are_no_success
        );
    };
}

macro_rules! agents {
    ($($name:ident: $subject:ident),*) => {$(
        mod $name {
            any_worker!($subject);
            cases!($subject:
                work::file_tools_change_the_tree_and_every_call_is_recorded,
                work::the_guard_refuses_counts_and_stops_a_loop,
                boundary::file_tools_are_confined_like_commands,
                boundary::no_implicit_context_reaches_the_model_or_runs,
                boundary::the_probe_runs_once_and_names_each_leak,
                failures::each_error_of_the_service_has_its_class,
                failures::a_lost_guard_or_a_broken_sandbox_is_no_success,
                logins::a_model_gets_its_own_key_and_its_own_hosts,
                logins::parallel_runs_renew_a_subscription_once_and_keep_the_new_token
            );
        }
    )*};
}

agents!(codex: Codex, codex_oldest: OldestCodex, claude: Claude, pi: Pi);

mod command {
    any_worker!(Command);
}

/// The one Codex model that calls tools directly, not from JavaScript.
mod codex_without_code_mode {
    cases!(PlainCodex:
        work::file_tools_change_the_tree_and_every_call_is_recorded,
        boundary::file_tools_are_confined_like_commands
    );
}

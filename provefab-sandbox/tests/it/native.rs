//! The promises that the native runtime keeps: all of them.

use std::sync::Arc;

use provefab_sandbox::isolation::{Host, Native, Runtime};

fn runtime(host: Host) -> Arc<dyn Runtime> {
    Arc::new(Native::new(host))
}

crate::isolation::claims! {
    super::runtime;
    account:
        toolchains_on_the_path_work,
        a_wide_folder_on_the_path_shows_nothing,
        mirrors_are_shown_without_their_tokens;
    commands:
        the_status_is_the_commands_own,
        a_broken_sandbox_is_a_fault,
        input_and_output_arrive_whole,
        a_flood_keeps_its_head_and_tail,
        lines_arrive_while_it_runs,
        a_line_past_the_limit_is_a_fault,
        lines_that_nobody_takes_are_a_time_out,
        secrets_are_redacted_everywhere,
        tokens_and_the_callers_secrets_are_redacted;
    files:
        writes_stay_in_the_tree,
        the_devices_cannot_be_replaced,
        pinned_folders_are_still_of_use,
        planted_links_show_nothing,
        a_reading_command_cannot_write_the_tree,
        protected_paths_cannot_change,
        paths_that_cannot_be_protected_are_refused,
        git_and_agent_settings_are_read_only,
        planted_links_redirect_nothing,
        secrets_are_out_of_sight,
        the_home_folder_as_the_tree_keeps_its_logins,
        mounts_belong_to_one_command;
    layers:
        a_throwaway_view_changes_no_layer,
        siblings_share_a_checkout,
        captured_writes_warm_later_views,
        a_command_with_hosts_runs_nothing_that_a_sibling_cached,
        an_upper_folder_on_another_file_system_is_kept,
        deleted_paths_stay_deleted,
        what_a_dead_view_left_is_cleared,
        layers_that_make_no_tree_are_refused;
    lifetime:
        no_daemon_survives_its_command,
        closing_a_view_ends_its_commands,
        a_view_outlives_the_thread_that_opened_it,
        the_callers_death_leaves_nothing,
        no_process_outlives_the_caller,
        an_attached_command_has_the_callers_streams,
        without_user_namespaces_nothing_runs;
    limits:
        limits_are_kept_or_refused,
        memory_is_limited,
        processes_are_limited;
    network:
        the_hosts_loopback_is_unreachable,
        the_loopback_can_be_turned_off,
        host_sockets_and_pipes_are_unreachable,
        only_named_ports_are_forwarded,
        the_proxy_keeps_to_its_allow_list,
        set_up_reaches_the_hosts_loopback_only_for_a_mirror,
        the_users_own_proxy_is_chained;
    privileges:
        variables_do_not_leak,
        the_locale_is_kept_and_init_is_closed,
        there_are_no_capabilities,
        no_user_namespace_can_be_made,
        inherited_descriptors_are_closed,
        host_processes_are_out_of_sight,
        host_processes_are_out_of_reach,
        there_are_no_privileges_to_gain,
        risky_system_calls_are_refused;
}

//! Finds out what keeps this program from using a user namespace, and words the fix.

use std::{fmt::Display, fs, io, path::Path};

use provefab_core::Fault;

use crate::isolation::step::{Step, is_shortage};

/// The outcome of a step that needs the rights of a user namespace.
pub trait PrivilegedStep<T> {
    /// As [`Step::step`], with the fix for a host that restricts user namespaces.
    fn privileged_step(self, doing: impl Display) -> Result<T, Fault>;
}

impl<T, E: Into<io::Error>> PrivilegedStep<T> for Result<T, E> {
    fn privileged_step(self, doing: impl Display) -> Result<T, Fault> {
        match self.map_err(Into::into) {
            Err(error) if !is_shortage(&error) => {
                let fix = Obstacle::find(&error).fix();
                Err(Fault::Permanent(format!("the sandbox could not {doing}: {error}\n{fix}")))
            }
            other => other.step(doing),
        }
    }
}

/// What keeps this program from using a user namespace.
#[derive(Clone, Copy)]
enum Obstacle {
    AppArmor,
    Limit,
    Switch,
    Container,
    Kernel,
}

impl Obstacle {
    fn find(error: &io::Error) -> Self {
        let setting = |name: &str| fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok();
        if error.kind() == io::ErrorKind::StorageFull {
            Self::Limit
        } else if ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
        {
            Self::Container
        } else if setting("apparmor_restrict_unprivileged_userns").as_deref() == Some("1\n") {
            Self::AppArmor
        } else if setting("unprivileged_userns_clone").as_deref() == Some("0\n") {
            Self::Switch
        } else {
            Self::Kernel
        }
    }

    fn fix(self) -> String {
        match self {
            Self::AppArmor => {
                let program = std::env::current_exe().unwrap_or_default();
                let profile = format!(
                    "abi <abi/4.0>, profile provefab {program:?} flags=(unconfined) {{ userns, }}"
                );
                format!(
                    "AppArmor restricts user namespaces here, as on Ubuntu 24.04 and later. \
                     Give this program a profile:\n  \
                     echo {} | sudo tee /etc/apparmor.d/provefab\n  \
                     sudo apparmor_parser -r /etc/apparmor.d/provefab",
                    shlex::try_quote(&profile).unwrap_or_default()
                )
            }
            Self::Limit => "The limit on user namespaces is reached or is 0. Raise it:\n  \
                            sudo sysctl -w user.max_user_namespaces=15000"
                .into(),
            Self::Switch => "User namespaces are turned off for ordinary accounts. Turn them on:\n  \
                             sudo sysctl -w kernel.unprivileged_userns_clone=1"
                .into(),
            Self::Container => "This container restricts user namespaces. Start it with:\n  \
                 --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
                 --security-opt systempaths=unconfined\n\
                 (for Podman, the last is --security-opt unmask=ALL)"
                .into(),
            Self::Kernel => "The sandbox needs Linux 5.12 or later with user namespaces, and no \
                             AppArmor, SELinux or seccomp rule against them. To check, run:\n  \
                             unshare --user --map-root-user --mount --pid --net --fork --mount-proc true"
                .into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_apparmor_profile_names_this_program() {
        let fix = Obstacle::AppArmor.fix();
        let words = shlex::split(fix.lines().nth(1).unwrap()).unwrap();
        let program = std::env::current_exe().unwrap();
        assert!(
            words[1].contains(&format!("{program:?} flags=(unconfined) {{ userns, }}")),
            "{fix}"
        );
    }
}

//! What each path is for.

use provefab_sandbox::evidence::language::{Role, Roles};

#[test]
fn paths_have_their_conventional_roles() {
    let table = [
        (
            Role::Source,
            "src/lib.rs build.rs a/testing.py web/App.tsx spec/spec.go src/contest.js lib/x.c",
        ),
        (
            Role::Test,
            "tests/it/main.rs src/a/tests.rs test_a.py app/tests.py a.test.ts test/a.js test.js a_test.go",
        ),
        (
            Role::TestSupport,
            "tests/data.json tests/util.py test/helpers/a.js a/__mocks__/fs.js p/testdata/go.mod",
        ),
        (
            Role::TestSupport,
            "a/__snapshots__/a.snap expected/route.txt tests/common/mod.rs tests/fixtures/package.json",
        ),
        (
            Role::RunnerSettings,
            "tests/conftest.py pytest.ini jest.config.js .mocharc.json .cargo/config.toml",
        ),
        (Role::Manifest, "Cargo.toml web/package.json pyproject.toml go.mod"),
        (Role::Lock, "Cargo.lock go.sum requirements-dev.txt"),
        (Role::Docs, "README.md LICENSE-MIT docs/a.png docs/conf.py tests/README.md"),
        (Role::Other, ".github/workflows/ci.yml data/units.json"),
    ];
    for (role, paths) in table {
        for path in paths.split(' ') {
            assert_eq!(Roles::default().of(path), role, "{path}");
        }
    }
}

#[test]
fn test_paths_widen_the_tests_side() {
    let roles = Roles::new(&["checks/".into(), "**/*.check.py".into()]).unwrap();
    assert_eq!(roles.of("checks/cart.py"), Role::Test);
    assert_eq!(roles.of("checks/cart.csv"), Role::TestSupport);
    assert_eq!(roles.of("a/b.check.py"), Role::Test);
    assert_eq!(roles.of("a/b.py"), Role::Source);
    assert!(Roles::new(&["[".into()]).is_err());
}

#[test]
fn a_rust_file_has_the_role_that_its_mod_item_gives() {
    let read = |path: &str| match path {
        "src/lib.rs" => {
            Some("use a;\nmod cart;\n#[cfg(all(test, unix))]\nmod probes;\n\nmod spec;\n".into())
        }
        "src/cart.rs" => Some("#[cfg(test)] mod cases;\n#[cfg(not(test))]\nmod clock;".into()),
        "src/own.rs" => Some("#![cfg(test)]\n".into()),
        _ => None,
    };
    for (path, role) in [
        ("src/probes/deep/mod.rs", Role::Test),
        ("src/cart/cases.rs", Role::Test),
        ("src/own.rs", Role::Test),
        ("src/cart/clock.rs", Role::Source),
        ("src/spec/mod.rs", Role::Source),
        ("src/lib.rs", Role::Source),
    ] {
        let mut roles = Roles::default();
        roles.learn(path, &read);
        assert_eq!(roles.of(path), role, "{path}");
    }
}

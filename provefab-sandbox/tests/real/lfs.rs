//! LFS files travel to and from a remote through the real git-lfs.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use jiff::Timestamp;
use provefab_core::ports::workspace::Workspace;
use provefab_sandbox::{Remote, Source};
use serde_json::{Value, json};

use crate::project::{Project, edit, paths};

fn project() -> Project {
    let project = Project::new(&[]);
    project.commit("git lfs install --local; git lfs track '*.bin'; echo one > a.bin");
    project
}

#[tokio::test]
async fn files_are_fetched_and_an_edited_or_new_one_is_pushed() {
    let project = project();
    project.sh("git init -q --bare -b trunk ../remote.git
        git remote add origin \"$(dirname \"$PWD\")/remote.git\"; git push -q origin trunk");
    let url = project.path("remote.git").to_string_lossy().into();
    let repository = project.open_from(Source::Remote(Remote { url, token: None }));
    let base = repository.base().await.unwrap().snapshot();
    let script = "grep one a.bin; echo two > a.bin; echo three > b.bin";
    let change = edit(&repository, 1, &base, script).await.unwrap();
    assert_eq!(paths(&change), ["a.bin", "b.bin"]);
    let commit = repository.commit(&change.snapshot, "Fix", Timestamp::UNIX_EPOCH).await.unwrap();
    repository.push("result", &commit).await.unwrap();
    let files =
        project.sh("git fetch -q; git checkout -q result; cat a.bin b.bin; git lfs ls-files -n");
    assert_eq!(files, "two\nthree\na.bin\nb.bin");
}

/// A server that gives `answer` the body of each request, and reports whether that had a login.
fn server(answer: impl Fn(&[u8]) -> String + Send + 'static) -> (String, mpsc::Receiver<bool>) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let address = format!("http://{}", listener.local_addr().expect("an address"));
    let (report, logins) = mpsc::channel();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut reader = BufReader::new(&client);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body =
                vec![0; header("Content-Length: ").map_or(0, |it| it.parse().unwrap_or(0))];
            let _ =
                (reader.read_exact(&mut body), report.send(header("Authorization: ").is_some()));
            let text = answer(&body);
            let _ = write!(
                &client,
                "HTTP/1.1 200 OK\r\nContent-Type: application/vnd.git-lfs+json\r\n\
                 Content-Length: {}\r\nConnection: close\r\n\r\n{text}",
                text.len()
            );
        }
    });
    (address, logins)
}

#[tokio::test]
async fn the_token_goes_to_the_forge_and_not_to_its_storage() {
    let project = project();
    project.sh("rm -r .git/lfs/objects");
    let (storage, storage_logins) = server(|_| "one\n".into());
    let (forge, forge_logins) = server(move |body| {
        let mut batch: Value = serde_json::from_slice(body).unwrap();
        batch["objects"][0]["actions"] = json!({"download": {"href": format!("{storage}/file")}});
        batch.to_string()
    });
    let remote = Remote { url: format!("{forge}/owner/name"), token: Some("invented".into()) };
    let repository =
        project.open_from(Source::Head { path: project.path("clone"), remote: Some(remote) });
    let base = repository.base().await.unwrap().snapshot();
    edit(&repository, 1, &base, "grep one a.bin").await.unwrap();
    assert_eq!(Vec::from_iter(forge_logins.try_iter()), [true]);
    assert_eq!(Vec::from_iter(storage_logins.try_iter()), [false]);
}

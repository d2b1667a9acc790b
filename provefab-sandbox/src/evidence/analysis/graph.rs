//! Which files import which, told from their paths without any build tool.

use std::{
    collections::{HashMap, HashSet},
    iter::successors,
};

use super::imports::Module;
use crate::evidence::language::split_path;

/// The languages whose files can import each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Family {
    Rust,
    Python,
    Script,
    Go,
}

impl Family {
    fn of(path: &str) -> Self {
        match path.rsplit('.').next() {
            Some("rs") => Self::Rust,
            Some("py") => Self::Python,
            Some("go") => Self::Go,
            _ => Self::Script,
        }
    }

    /// The path by which the file at `path` is imported.
    fn module_of(self, path: &str) -> &str {
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        match (self, split_path(stem)) {
            (Self::Go, (folder, _))
            | (Self::Rust, (folder, "mod" | "lib" | "main"))
            | (Self::Python, (folder, "__init__"))
            | (Self::Script, (folder, "index")) => folder,
            _ => stem,
        }
    }
}

/// Who imports whom.
pub(super) struct Graph<'a> {
    modules: &'a [Module],
    /// For each file, the index of its module among `importers`.
    name_of: Vec<usize>,
    /// For each module, the files that import it.
    importers: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    /// `read` gives the text of a manifest.
    pub(super) fn of(modules: &'a [Module], read: &dyn Fn(&str) -> Option<String>) -> Self {
        let index = Index::of(modules, read);
        let mut importers = vec![Vec::new(); index.exact.len()];
        for (file, module) in modules.iter().enumerate() {
            let family = Family::of(&module.path);
            let imported =
                module.imports.split('\t').skip(1).flat_map(|it| index.resolve(family, it));
            for name in imported.chain(index.implied(family, &module.path)) {
                importers[name].push(file);
            }
        }
        Self { modules, name_of: index.name_of, importers }
    }

    /// The files at `paths`, and all that lead to them through imports, nearest first.
    pub(super) fn reaching(&self, paths: &[&str]) -> Vec<&'a Module> {
        let is_start = |file: &usize| paths.contains(&self.modules[*file].path.as_str());
        let mut found: Vec<_> = (0..self.modules.len()).filter(is_start).collect();
        let (mut has_file, mut has_name) =
            (vec![false; self.modules.len()], vec![false; self.importers.len()]);
        found.iter().for_each(|file| has_file[*file] = true);
        let mut next = 0;
        while let Some(name) = found.get(next).map(|file| self.name_of[*file]) {
            next += 1;
            if !std::mem::replace(&mut has_name[name], true) {
                let importers = self.importers[name].iter();
                found.extend(
                    importers.filter(|file| !std::mem::replace(&mut has_file[**file], true)),
                );
            }
        }
        found.into_iter().map(|file| &self.modules[file]).collect()
    }
}

/// Finds modules by the names that imports give them.
struct Index<'a> {
    exact: HashMap<(Family, &'a str), usize>,
    /// By each ending of its path that an import could start with.
    by_ending: HashMap<(Family, &'a str), Vec<usize>>,
    name_of: Vec<usize>,
    go_module: Option<String>,
}

impl<'a> Index<'a> {
    fn of(modules: &'a [Module], read: &dyn Fn(&str) -> Option<String>) -> Self {
        let packages: HashSet<_> =
            modules.iter().filter_map(|it| it.path.strip_suffix("/__init__.py")).collect();
        let (mut exact, mut by_ending) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        let mut name = |family: Family, module: &'a str| {
            let count = exact.len();
            *exact.entry((family, module)).or_insert_with(|| {
                // A package is imported by the name of the folder that holds its `src`.
                let module = module.strip_suffix("/src").unwrap_or(module);
                let starts =
                    module.match_indices('/').map(|(at, _)| (&module[..at], &module[at + 1..]));
                for (_, ending) in
                    starts.filter(|(folder, _)| !packages.contains(folder)).chain([("", module)])
                {
                    by_ending.entry((family, ending)).or_default().push(count);
                }
                count
            })
        };
        let name_of = modules.iter().map(|module| {
            let family = Family::of(&module.path);
            name(family, family.module_of(&module.path))
        });
        let name_of = name_of.collect();
        let go_module = read("go.mod").and_then(|text| {
            text.lines().find_map(|line| Some(line.strip_prefix("module ")?.trim().to_owned()))
        });
        Self { exact, by_ending, name_of, go_module }
    }

    fn resolve(&self, family: Family, import: &str) -> Vec<usize> {
        let exact = |module: &str| self.exact.get(&(family, module)).map(|name| vec![*name]);
        let ending = |module: &str| self.by_ending.get(&(family, module)).cloned();
        // An import may go on past its module, to an item in it.
        let shorter = |path| successors(Some(path), |path: &&str| Some(path.rsplit_once('/')?.0));
        let found = match (family, import.strip_prefix('/').or(import.is_empty().then_some(""))) {
            (Family::Go, _) => {
                match self.go_module.as_ref().and_then(|own| import.strip_prefix(own)) {
                    Some(rest) => exact(rest.trim_start_matches('/')),
                    None => import.match_indices('/').find_map(|(at, _)| exact(&import[at + 1..])),
                }
            }
            (Family::Script, Some(path)) => exact(Family::Script.module_of(&format!("{path}.js")))
                .or_else(|| {
                    ["src", "lib"]
                        .iter()
                        .find_map(|it| exact(format!("{path}/{it}").trim_start_matches('/')))
                }),
            (_, Some(path)) => shorter(path).find_map(exact),
            (Family::Rust, None) => {
                let package = import.split('/').next().unwrap_or(import);
                ending(package).or_else(|| ending(&package.replace('_', "-")))
            }
            (_, None) => shorter(import).find_map(ending),
        };
        found.unwrap_or_default()
    }

    /// What a file sees without an import: its Go package, or the crate that it tests.
    fn implied(&self, family: Family, path: &str) -> Option<usize> {
        let module = match family {
            Family::Go => split_path(path).0.to_owned(),
            Family::Rust => format!("{}src", &path[..format!("/{path}").find("/tests/")?]),
            _ => return None,
        };
        self.exact.get(&(family, module.as_str())).copied()
    }
}

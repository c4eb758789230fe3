//! Child processes, and what Linux says that they use.

use std::{fs, path::PathBuf, process::Child, time::Duration};

use anyhow::{Context, Result};

/// A process that ends when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A path in the project.
pub fn in_project(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", path].iter().collect()
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let line = text.lines().find(|line| line.starts_with(name)).and_then(|it| it.split_once(':'));
    Ok(line.with_context(|| format!("{file} has no {name}"))?.1.trim().into())
}

/// The cores that this runs on.
pub fn hardware() -> Result<String> {
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{cores} cores of {}", field("/proc/cpuinfo", "model name")?))
}

/// The most memory that a process has had, in KiB.
pub fn peak_kib(id: u32) -> Result<u32> {
    Ok(field(&format!("/proc/{id}/status"), "VmHWM")?.trim_end_matches(" kB").parse()?)
}

/// The CPU time, the kernel's included, of a process's threads whose name starts so.
pub fn cpu(id: u32, thread: &str) -> Result<Duration> {
    let mut nanoseconds = 0;
    for task in fs::read_dir(format!("/proc/{id}/task"))? {
        let task = task?.path();
        if fs::read_to_string(task.join("comm"))?.starts_with(thread) {
            let times = fs::read_to_string(task.join("schedstat"))?;
            nanoseconds += times.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
    }
    Ok(Duration::from_nanos(nanoseconds))
}

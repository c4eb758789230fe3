//! Writes the inputs that the fuzz targets start from, into the folder that it is given.

use std::{fs, path::Path};

use paidonce_properties::{bill_samples, notice_inputs};
use paidonce_sandbox::Channel;

fn main() -> std::io::Result<()> {
    let root = std::env::args().nth(1).expect("give a folder");
    let notices = Channel::ALL.map(|it| (format!("{it:?}").to_lowercase(), notice_inputs(it)));
    for (target, inputs) in notices.into_iter().chain([("bills".into(), bill_samples().into())]) {
        let folder = Path::new(&root).join(target);
        fs::create_dir_all(&folder)?;
        for (number, input) in inputs.iter().enumerate() {
            fs::write(folder.join(format!("sample-{number}")), input)?;
        }
    }
    Ok(())
}

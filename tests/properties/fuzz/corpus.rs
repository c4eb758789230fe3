//! Writes the inputs that the fuzz targets start from, into the folder that it is given.

use std::{fs, path::Path};

use paidonce_properties::notice_inputs;
use paidonce_sandbox::Channel;

fn main() -> std::io::Result<()> {
    let root = std::env::args().nth(1).expect("give a folder");
    for channel in Channel::ALL {
        let folder = Path::new(&root).join(format!("{channel:?}").to_lowercase());
        fs::create_dir_all(&folder)?;
        for (number, input) in notice_inputs(channel).iter().enumerate() {
            fs::write(folder.join(format!("sample-{number}")), input)?;
        }
    }
    Ok(())
}

//! Makes names in a file system last.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Makes the new names in `folder` survive a power cut, where the system can open and sync a folder.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).map_or(Ok(()), |it| it.sync_all()) {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

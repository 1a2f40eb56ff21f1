//! Files and the data in them.

use howdah_common::{
    Attributes, Column, Dataset, Error, FileKind, FileStatus, Listing, Removal, Result, StorePath,
    Summary, TrashUsage,
};

use super::values::{all, from_millis, try_all, unsigned};
use crate::idl;

impl From<Removal> for idl::SafelyDeleted {
    fn from(removal: Removal) -> Self {
        match removal {
            Removal::Nothing => Self::new(false, None),
            Removal::Trashed(place) => Self::new(true, place.to_string()),
            Removal::ForGood => Self::new(true, None),
        }
    }
}

impl TryFrom<idl::SafelyDeleted> for Removal {
    type Error = Error;

    fn try_from(deleted: idl::SafelyDeleted) -> Result<Self> {
        Ok(match deleted.trashed_to {
            Some(place) => Self::Trashed(place.parse()?),
            None if deleted.existed => Self::ForGood,
            None => Self::Nothing,
        })
    }
}

impl From<TrashUsage> for idl::TrashUsage {
    fn from(TrashUsage { folder, other_folders, bytes, free_bytes }: TrashUsage) -> Self {
        let others: Vec<_> = other_folders.into_iter().map(String::from).collect();
        Self::new(folder.into(), bytes.cast_signed(), free_bytes.map(u64::cast_signed), others)
    }
}

impl TryFrom<idl::TrashUsage> for TrashUsage {
    type Error = Error;

    fn try_from(usage: idl::TrashUsage) -> Result<Self> {
        Ok(Self {
            folder: usage.folder.parse()?,
            other_folders: (usage.other_folders.iter().flatten().map(|folder| folder.parse()))
                .collect::<Result<_>>()?,
            bytes: usage.space_used.cast_unsigned(),
            free_bytes: usage.free_bytes.map(i64::cast_unsigned),
        })
    }
}

impl From<FileStatus> for idl::FileStatus {
    fn from(file: FileStatus) -> Self {
        Self {
            is_folder: file.is_folder(),
            path: file.path.into(),
            length: file.length as i64,
            modified_ms: file.modified.as_millisecond(),
            accessed_ms: file.accessed.as_millisecond(),
            owner: file.owner,
            group: file.group,
            permission: file.permission.into(),
            replication: file.replication.into(),
            block_size: file.block_size as i64,
            id: file.id as i64,
        }
    }
}

impl TryFrom<idl::FileStatus> for FileStatus {
    type Error = Error;

    fn try_from(file: idl::FileStatus) -> Result<Self> {
        Ok(Self {
            path: file.path.parse()?,
            kind: if file.is_folder { FileKind::Folder } else { FileKind::File },
            length: file.length as u64,
            modified: from_millis(file.modified_ms)?,
            accessed: from_millis(file.accessed_ms)?,
            owner: file.owner,
            group: file.group,
            permission: unsigned(file.permission, "permission")?,
            replication: unsigned(file.replication, "replication")?,
            block_size: file.block_size as u64,
            id: file.id as u64,
        })
    }
}

impl From<Listing> for idl::Listing {
    fn from(page: Listing) -> Self {
        Self { entries: all(page.entries), remaining: page.remaining as i64 }
    }
}

impl TryFrom<idl::Listing> for Listing {
    type Error = Error;

    fn try_from(page: idl::Listing) -> Result<Self> {
        Ok(Self { entries: try_all(page.entries)?, remaining: page.remaining as u64 })
    }
}

impl From<Summary> for idl::Summary {
    fn from(Summary { files, folders, length, space_used }: Summary) -> Self {
        Self::new(files as i64, folders as i64, length as i64, space_used as i64)
    }
}

impl From<idl::Summary> for Summary {
    fn from(sum: idl::Summary) -> Self {
        let [files, folders, length, space_used] =
            [sum.files, sum.folders, sum.length, sum.space_used].map(i64::cast_unsigned);
        Self { files, folders, length, space_used }
    }
}

impl idl::SetAttributesRequest {
    pub fn of(path: &StorePath, changes: Attributes) -> Self {
        Self {
            path: path.to_string(),
            permission: changes.permission.map(Into::into),
            owner: changes.owner,
            group: changes.group,
            replication: changes.replication.map(Into::into),
            modified_ms: changes.modified.map(|time| time.as_millisecond()),
            accessed_ms: changes.accessed.map(|time| time.as_millisecond()),
            rights_of: None,
        }
    }
}

impl TryFrom<idl::SetAttributesRequest> for Attributes {
    type Error = Error;

    fn try_from(changes: idl::SetAttributesRequest) -> Result<Self> {
        if let Some(bits) = changes.permission.filter(|bits| !(0..=0o1777).contains(bits)) {
            return Err(Error::invalid(format!(
                "{bits:o} is not a permission from 0 to 1777, in octal"
            )));
        }
        Ok(Self {
            permission: changes.permission.map(|bits| bits as u16),
            owner: changes.owner,
            group: changes.group,
            replication: changes.replication.map(|n| unsigned(n, "replication")).transpose()?,
            modified: changes.modified_ms.map(from_millis).transpose()?,
            accessed: changes.accessed_ms.map(from_millis).transpose()?,
        })
    }
}

impl From<Column> for idl::Column {
    fn from(column: Column) -> Self {
        Self { name: column.name, column_type: column.column_type.into() }
    }
}

impl TryFrom<idl::Column> for Column {
    type Error = Error;

    fn try_from(column: idl::Column) -> Result<Self> {
        Ok(Self::new(column.name, column.column_type.parse()?))
    }
}

impl From<Dataset> for idl::Dataset {
    fn from(data: Dataset) -> Self {
        Self::new(data.path.into(), data.format.into(), all(data.columns))
    }
}

impl TryFrom<idl::Dataset> for Dataset {
    type Error = Error;

    fn try_from(data: idl::Dataset) -> Result<Self> {
        Ok(Self {
            path: data.path.parse()?,
            format: data.format.try_into()?,
            columns: try_all(data.columns)?,
        })
    }
}

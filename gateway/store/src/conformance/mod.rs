//! The checks that every store passes, and those for a store that offers
//! [`HadoopOps`](crate::HadoopOps). Where stores could differ, HDFS's behaviour is the rule.
//!
//! Each macro makes a test of each case. Its expression, which may `.await`, gives a fresh
//! [`ScratchFolder`]. Attributes in the brackets before it, such as `#[ignore]`, go on every test.

pub mod every_store;
pub mod hadoop;
pub mod permissions;
mod scratch;

pub use scratch::ScratchFolder;

/// Tests what [`Store`](crate::Store) promises.
#[macro_export]
macro_rules! conformance_tests {
    (@each $attributes:tt $scratch:expr; $suite:ident: $($case:ident)*) => {
        $($crate::conformance_tests!(@one $attributes $scratch; $suite $case);)*
    };
    (@one [$(#[$attribute:meta])*] $scratch:expr; $suite:ident $case:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $case() -> howdah_common::Result<()> {
            let scratch = $scratch;
            $crate::conformance::$suite::$case(&scratch).await?;
            scratch.remove().await
        }
    };
    ([$(#[$attribute:meta])*] $scratch:expr) => {
        $crate::conformance_tests!(@each [$(#[$attribute])*] $scratch; every_store:
            a_range_is_cut_to_the_file
            a_write_replaces_only_when_asked
            a_failed_or_dropped_write_leaves_nothing
            files_and_folders_are_not_confused
            listings_come_in_pages_in_byte_order
            a_commit_never_loses_data
            a_committed_folder_arrives_with_all_it_holds
            a_committed_file_has_another_identity
            delete_and_summary_cover_whole_trees
            globs_and_datasets_pick_the_right_files
            folders_are_copied
        );
    };
}

/// Tests what [`HadoopOps`](crate::HadoopOps) promises.
#[macro_export]
macro_rules! hadoop_conformance_tests {
    ([$(#[$attribute:meta])*] $scratch:expr) => {
        $crate::conformance_tests!(@each [$(#[$attribute])*] $scratch; hadoop:
            a_rename_never_loses_data
            files_grow_shrink_and_join
            attributes_are_kept
            a_swapped_file_has_another_identity
        );
        $crate::conformance_tests!(@each [$(#[$attribute])*] $scratch; permissions:
            new_files_are_their_makers_and_others_only_read_them
            each_bit_of_a_mode_counts
            a_sticky_folder_keeps_each_users_own
        );
    };
}

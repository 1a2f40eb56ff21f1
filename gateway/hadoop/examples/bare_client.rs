//! The HDFS library with no gateway around it: the ceiling that `benches/files.py` shows.
//!
//! `bare_client CONF_DIR up PATH MIB | down PATH | reads PATH CLIENTS SECONDS` prints how many
//! bytes it moved in a second, or for `reads` how many reads it made.

use std::{
    env,
    error::Error,
    hint::black_box,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use tokio::task::JoinSet;

const MIB: usize = 1 << 20;
const PIECE: usize = 16 * MIB;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    howdah_net::use_ring();
    // As in the gateway, so that glibc keeps the memory that packets pass through.
    drop(black_box(Vec::<u8>::with_capacity(12 * MIB)));
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (conf, work) = arguments.split_first().ok_or("give Hadoop's configuration folder")?;
    let client = ClientBuilder::new().with_config_dir(*conf).build()?;
    let start = Instant::now();
    let rate = |count: usize| count as f64 / start.elapsed().as_secs_f64();
    match *work {
        ["up", path, mib] => {
            let mut writer = client.create(path, WriteOptions::default().overwrite(true)).await?;
            let piece = Bytes::from(vec![7; MIB]);
            let mut bytes = 0;
            for _ in 0..mib.parse::<usize>()? {
                bytes += writer.write_bytes(piece.clone()).await?;
            }
            // Before closing, in which the library often sleeps for half a second.
            println!("{}", rate(bytes));
            writer.close().await?;
        }
        ["down", path] => println!("{}", rate(down(&client, path).await?)),
        ["reads", path, clients, seconds] => {
            let time = Duration::from_secs(seconds.parse()?);
            println!("{}", rate(reads(&client, path, clients.parse()?, time).await?));
        }
        _ => return Err("the top of bare_client.rs lists the arguments".into()),
    }
    Ok(())
}

/// Several pieces at once, which is faster than one stream.
async fn down(client: &Client, path: &str) -> Result<usize, Box<dyn Error>> {
    let file = client.read(path).await?;
    let length = file.file_length();
    let fetch =
        |start| tokio::spawn(count(file.read_range_stream(start, PIECE.min(length - start))));
    let pieces = stream::iter((0..length).step_by(PIECE)).map(fetch).buffered(3).err_into();
    pieces.try_fold(0, async |bytes, piece| Ok(bytes + piece?)).await
}

async fn count(content: impl Stream<Item = Result<Bytes, HdfsError>>) -> Result<usize, HdfsError> {
    content.try_fold(0, async |bytes, chunk| Ok(bytes + chunk.len())).await
}

async fn reads(
    client: &Client,
    path: &str,
    clients: usize,
    time: Duration,
) -> Result<usize, HdfsError> {
    let end = Instant::now() + time;
    let mut readers = JoinSet::new();
    for _ in 0..clients {
        let client = client.clone();
        let path = path.to_owned();
        readers.spawn(async move {
            let mut reads = 0;
            while Instant::now() < end {
                let file = client.read(&path).await?;
                count(file.read_range_stream(0, file.file_length())).await?;
                reads += 1;
            }
            Ok(reads)
        });
    }
    readers.join_all().await.into_iter().sum()
}

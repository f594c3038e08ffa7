//! Decompresses response bodies, which some receivers compress even without an `Accept-Encoding` header.

use std::io::{self, Read};

use brotli_decompressor::BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

/// The maximum number of compressed bytes to read. zstd produces no output before it has a whole block, of up to 128
/// KiB.
pub const MAX_COMPRESSED_BYTES: usize = 132 * 1024;
/// A stream sets its decoder's window size. This limits it to 8 MiB, the maximum that HTTP allows for zstd.
const MAX_ZSTD_WINDOW_LOG: u32 = 23;
const BROTLI_BUFFER_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Compression {
    /// Parses a `Content-Encoding` value.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Returns up to `limit` decompressed bytes. For a truncated or corrupt stream, returns the output before the
    /// error.
    pub fn decompress(self, compressed: &[u8], limit: usize) -> Vec<u8> {
        let mut start = Vec::new();
        let _ = self.build_decoder(compressed).and_then(|decoder| decoder.take(limit as u64).read_to_end(&mut start));
        start
    }

    fn build_decoder<'a>(self, compressed: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            // Servers use `deflate` for two formats: with a zlib header, whose first byte has 8 in its low four bits,
            // and without one.
            Self::Deflate if compressed.first().is_some_and(|first| first & 0x0f == 8) => {
                Box::new(ZlibDecoder::new(compressed))
            }
            Self::Deflate => Box::new(DeflateDecoder::new(compressed)),
            Self::Brotli => {
                let mut decoder = brotli_decompressor::Decompressor::new(compressed, BROTLI_BUFFER_BYTES);
                // Standard Brotli uses a window of at most 16 MiB. The large-window extension would let a few bytes
                // allocate 1 GiB.
                decoder.set_parameter(BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
                Box::new(decoder)
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    const TEXT: &[u8] = b"missing field: room";
    // These come from Node's zlib: `TEXT`, `TEXT` with a window of 1 GiB, and 64 MiB of the letter x.
    const BROTLI_TEXT: &str = "1b1200f8a5407472904224c9123071a7435c03";
    const BROTLI_LARGE_WINDOW: &str = "115e4800e09702d1c9410a91244b80097774886b";
    const BROTLI_BOMB: &str =
        "cfffff7f0024f0e2b14072effff9ffff0f8004401c1680eefd3fffffff01900088c302d0bdffcfffff7f001200715800baf7ff";

    /// Compresses `plain` in each format. There is no Brotli encoder here, so `brotli` supplies that stream as hex.
    fn compress_in_all_formats(plain: &[u8], brotli: &str) -> [(Compression, Vec<u8>); 5] {
        let level = flate2::Compression::fast();
        [
            (Compression::Gzip, read_all(GzEncoder::new(plain, level))),
            (Compression::Deflate, read_all(ZlibEncoder::new(plain, level))),
            (Compression::Deflate, read_all(DeflateEncoder::new(plain, level))),
            (Compression::Zstd, zstd::encode_all(plain, 1).unwrap()),
            (Compression::Brotli, hex::decode(brotli).unwrap()),
        ]
    }

    fn read_all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn decompresses_each_format() {
        for (compression, bytes) in compress_in_all_formats(TEXT, BROTLI_TEXT) {
            assert_eq!(compression.decompress(&bytes, 2048), TEXT, "{compression:?}");
        }
    }

    #[test]
    fn decompression_bomb_is_truncated_at_limit() {
        for (compression, bytes) in compress_in_all_formats(&vec![b'x'; 1 << 20], BROTLI_BOMB) {
            assert_eq!(compression.decompress(&bytes, 2048), [b'x'; 2048], "{compression:?}");
        }
    }

    #[test]
    fn truncated_stream_yields_prefix() {
        for (compression, bytes) in compress_in_all_formats(TEXT, BROTLI_TEXT) {
            for length in 0..bytes.len() {
                assert!(
                    TEXT.starts_with(&compression.decompress(&bytes[..length], 2048)),
                    "{compression:?} at {length}"
                );
            }
        }
        let gzip = read_all(GzEncoder::new(TEXT, flate2::Compression::none()));
        assert_eq!(Compression::Gzip.decompress(&gzip[..gzip.len() - 14], 2048), b"missing field");
    }

    #[test]
    fn rejects_stream_with_oversized_window() {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(MAX_ZSTD_WINDOW_LOG + 1).unwrap();
        encoder.write_all(TEXT).unwrap();
        assert_eq!(Compression::Zstd.decompress(&encoder.finish().unwrap(), 2048), b"");
        assert_eq!(Compression::Brotli.decompress(&hex::decode(BROTLI_LARGE_WINDOW).unwrap(), 2048), b"");
    }
}

//! Properties of the codec that are not seen through one tool.

use std::io::Read;

use encoding_rs::{BIG5, EUC_JP, EUC_KR, GB18030, GBK, SHIFT_JIS, WINDOWS_1252, WINDOWS_1253};

use super::Encoding::*;
use super::*;

const LEGACY: [&encoding_rs::Encoding; 8] =
    [BIG5, EUC_JP, EUC_KR, GB18030, GBK, SHIFT_JIS, WINDOWS_1252, WINDOWS_1253];

/// Bytes that often start, go on with or break a character of a legacy encoding.
fn noise(random: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let byte = |random: &mut fastrand::Rng| match random.u8(..4) {
        0 => random.u8(b'0'..=b'9'),
        1 => random.u8(..),
        _ => random.u8(0x80..),
    };
    (0..len).map(|_| byte(random)).collect()
}

#[test]
fn chunked_decoding_equals_whole_decoding() {
    let mut random = fastrand::Rng::with_seed(2);
    for encoding in [Utf8, Utf16Le, Utf16Be, Utf32Le, Utf32Be, Legacy(GB18030)] {
        for _ in 0..10 {
            let pool: Vec<char> = "aé€😀😀".chars().collect();
            let text: String = (0..90_000).map(|_| pool[random.usize(..pool.len())]).collect();
            let mut data = encode(&text, encoding).unwrap().into_owned();
            assert_eq!(decode(&data, encoding), text);
            data[CHUNK_BYTES - random.usize(..4)] = random.u8(..);
            data.truncate(data.len() - random.usize(..4));
            let mut streamed = String::new();
            let form = TextForm { encoding, ..TextForm::PLAIN };
            Decoder::new(&data[..], form).read_to_string(&mut streamed).unwrap();
            assert!(streamed == decode(&data, encoding), "{encoding:?}");
        }
    }
}

#[test]
fn text_and_its_irregulars_give_back_any_bytes() {
    let mut random = fastrand::Rng::with_seed(3);
    for encoding in LEGACY.map(Legacy) {
        for _ in 0..crate::fuzz_rounds(300) {
            let len = random.usize(..40);
            let data = noise(&mut random, len);
            let text: Vec<char> = decode(&data, encoding).chars().collect();
            let encoded =
                |chars: &[char]| encode(&String::from_iter(chars), encoding).unwrap().into_owned();
            let (mut bytes, mut at) = (Vec::new(), 0);
            for piece in irregulars(&data, encoding).unwrap() {
                bytes.extend(encoded(&text[at..piece.offset]));
                bytes.extend(piece.bytes);
                at = piece.offset + piece.text.map_or(1, |text| text.chars().count());
            }
            bytes.extend(encoded(&text[at..]));
            assert_eq!(bytes, data, "{encoding:?}");
        }
    }
}

#[test]
fn utf8_needs_more_valid_sequences_than_invalid_ones() {
    let is_guessed = |data: &[u8]| detect(data, None).unwrap().guessed;
    let mut data = vec![b'a'; CHUNK_BYTES - 1];
    data[0] = 0xfc;
    assert!(is_guessed(&data));
    data.extend("é".as_bytes());
    assert!(is_guessed(&data));
    data.extend("é".as_bytes());
    assert!(!is_guessed(&data));
}

#[test]
fn every_name_names_its_encoding() {
    for encoding in LEGACY.map(Legacy).into_iter().chain([Utf8, Utf16Be, Utf32Le]) {
        assert_eq!(Encoding::named(&encoding.name()).unwrap(), encoding);
    }
}

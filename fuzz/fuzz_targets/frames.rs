#![no_main]

duapl_fuzz::fuzzer!(frames);

//! The `accrue` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    accrue_cli::main(std::env::args_os())
}

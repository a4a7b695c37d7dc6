#pragma once

/// Adds a check to those that main() runs. A part calls this as it loads, so it needs no name of
/// its own and one object file can serve in two libraries.
bool register_part(bool (*check)()) noexcept;

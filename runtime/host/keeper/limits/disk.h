/*
 * The limit on a sandbox's own files. No quota is to be had without root, so the keeper follows the
 * filesystem's free space, which is cheap, and has a child measure the files whenever enough has
 * gone for the limit to have been passed. Past it every process is killed, and commands then start
 * with RLIMIT_FSIZE at 0, so that they can remove files but not grow any.
 */
#pragma once

#include "runtime/host/keeper/limits/limits.h"

/* Measures the files before the first command. */
void disk_open(struct limiter *limiter);

bool disk_is_over(const struct limiter *limiter);

/* Measures the files if there is cause. */
void disk_review(struct limiter *limiter);

/* The same after a command. True if it has to wait for the callback `disk_measured`. */
bool disk_settle(struct limiter *limiter);

/*
 * The far end of a gateway: runs one cordon command for whoever is on standard input and output.
 * They have logged in as this user, so this is no boundary. If they leave, the command is killed.
 */
#pragma once

/* Returns an exit code. Its errors go to the caller. */
int gateway_serve(void);

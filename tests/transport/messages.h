/* The part of the conformance test that is about sends and receives. */
#ifndef TENON_TESTS_TRANSPORT_MESSAGES_H
#define TENON_TESTS_TRANSPORT_MESSAGES_H

/* Gives the number of failures. */
int test_messages(void);

#endif

\echo Use "CREATE EXTENSION bonsai" to load this file. \quit
